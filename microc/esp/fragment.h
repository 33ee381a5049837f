/* SPDX-License-Identifier: Apache-2.0
 *
 * The rules for fragmenting a packet before it enters a tunnel (RFC 791; RFC
 * 4301, 8), and for reassembling ESP before it is opened (RFC 4303, 3.4.1).
 * Both need buffers beside the packet's own, which only a CPU has. */
#ifndef WV_ESP_FRAGMENT_H
#define WV_ESP_FRAGMENT_H

#include "esp/inbound.h"
#include "lispp/fragment.h"

#define WV_IP_MAX_SIZE 65535
#define WV_IPV4_LENGTH 2
#define WV_IPV4_MORE_FRAGMENTS 0x2000u
#define WV_IPV4_OPTION_NOP 1
#define WV_IPV4_OPTION_COPIED 0x80

/* The bytes of its datagram that a fragment carries. */
struct wv_esp_span {
    uint32_t start, end;
    uint32_t more; /* It is not the last fragment. */
};

WV_INLINE struct wv_esp_span
wv_esp_span_of(WV_LMEM struct wv_packet *packet,
               WV_LMEM const struct wv_ip *ip)
{
    uint32_t position =
        wv_read16(packet, ip->ipv6 ? ip->id_at - 2 : ip->id_at + 2);
    struct wv_esp_span span;

    span.start = ip->ipv6 ? position & 0xfff8 : (position & 0x1fff) << 3;
    span.end = span.start + ip->end - wv_fragment_data_at(ip);
    span.more = (position & (ip->ipv6 ? 1 : WV_IPV4_MORE_FRAGMENTS)) != 0;
    return span;
}

/* Makes the header say that the packet carries `span`. An IPv6 packet keeps
 * its fragment header, which may then describe a whole packet (RFC 6946). */
WV_INLINE void
wv_esp_set_span(WV_LMEM struct wv_packet *packet, WV_LMEM struct wv_ip *ip,
                struct wv_esp_span span)
{
    ip->end = wv_fragment_data_at(ip) + span.end - span.start;
    if (ip->ipv6) {
        wv_write16(packet, ip->at + WV_IPV6_LENGTH,
                   ip->end - ip->at - WV_IPV6_SIZE);
        wv_write16(packet, ip->id_at - 2, span.start | span.more);
    } else {
        wv_esp_edit_ip(packet, ip, WV_IPV4_LENGTH, ip->end - ip->at);
        wv_esp_edit_ip(packet, ip, WV_IPV4_FLAGS,
                       span.start >> 3 | span.more * WV_IPV4_MORE_FRAGMENTS);
    }
}

/* Only its sender may fragment IPv6 (RFC 8200, 4.5). */
WV_INLINE uint32_t
wv_esp_may_fragment(WV_LMEM struct wv_packet *packet,
                    WV_LMEM const struct wv_ip *ip)
{
    return !ip->ipv6 &&
           !(wv_read16(packet, ip->at + WV_IPV4_FLAGS) &
             WV_IPV4_DONT_FRAGMENT) &&
           wv_esp_span_of(packet, ip).end + ip->transport - ip->at <=
               WV_IP_MAX_SIZE;
}

/* Some options belong in the first fragment alone. In the others they become
 * padding, as on Linux, so that all the headers have one size. */
WV_INLINE void
wv_esp_blank_options(WV_LMEM struct wv_packet *packet,
                     WV_LMEM const struct wv_ip *ip)
{
    uint32_t at, next, type;

    for (at = ip->at + WV_IPV4_SIZE; at + 1 < ip->transport; at = next) {
        type = wv_read8(packet, at);
        next =
            at + (type == WV_IPV4_OPTION_NOP ? 1 : wv_read8(packet, at + 1));
        if (!type || next == at || next > ip->transport)
            return;
        for (; !(type & WV_IPV4_OPTION_COPIED) && at < next; at++) {
            uint32_t field = (at - ip->at) & ~1u;
            uint32_t shift = (at - ip->at) & 1 ? 0 : 8;

            wv_esp_edit_ip(
                packet, ip, field,
                (wv_read16(packet, ip->at + field) & ~(0xffu << shift)) |
                    WV_IPV4_OPTION_NOP << shift);
        }
    }
}

/* Whether an inbound fragment is to a tunnel's end, whatever its ports. */
WV_INLINE uint32_t
wv_esp_may_be_esp(WV_LMEM struct wv_esp *esp, WV_LMEM struct wv_esp_job *job)
{
    uint32_t port = job->ports[0];
    uint32_t endpoint;

    if (job->ip.protocol != WV_PROTOCOL_ESP &&
        job->ip.protocol != WV_PROTOCOL_UDP)
        return 0;
    job->ports[0] = WV_ESP_HIDDEN_PORT;
    endpoint = wv_esp_find(esp, job, WV_ESP_TABLE_ENDPOINTS);
    job->ports[0] = port;
    return endpoint != 0;
}

/* For such a fragment. Only a datagram's first fragment tells ESP in UDP from
 * IKE and other UDP, which must cross as it came. So it leaves an entry in the
 * fragment cache, by which the later ones know. */
WV_INLINE uint32_t
wv_esp_is_other_udp(WV_LMEM struct wv_esp *esp,
                    WV_LMEM struct wv_worker *worker,
                    WV_LMEM struct wv_packet *packet,
                    WV_LMEM struct wv_esp_job *job, uint32_t tag)
{
    uint32_t entry;

    if (job->ip.protocol != WV_PROTOCOL_UDP)
        return 0;
    entry = wv_fragment_find(worker, packet, &job->ip, 1, tag);
    if (job->ip.fragment == WV_LATER_FRAGMENT)
        return entry != 0;
    if (wv_esp_find_inbound_sa(esp, packet, job)) {
        if (entry) /* An earlier datagram had this identification. */
            wv_state_set(worker, entry + WV_ENTRY_KEY, ~0u);
        return 0;
    }
    if (!entry) {
        entry = wv_fragment_claim(worker, packet, &job->ip, 1, tag);
        /* LISPP, which comes next, may then use the entry afresh. */
        wv_state_set(worker, entry + WV_ENTRY_PROGRESS, WV_PROGRESS_COMPLETE);
    }
    wv_state_set(worker, entry + WV_ENTRY_USED_AT, wv_milliseconds(packet));
    return 1;
}

/* Returns 0, or why a fragment can be part of no packet. */
WV_INLINE uint32_t
wv_esp_check_fragment(WV_LMEM struct wv_packet *packet,
                      WV_LMEM const struct wv_ip *ip)
{
    struct wv_esp_span span = wv_esp_span_of(packet, ip);

    if (ip->at != packet->network)
        return WV_REASON_LINK_LAYER;
    if (packet->size != packet->wire_size)
        return WV_REASON_TRUNCATED;
    if (span.start == span.end || (span.more && span.end & 7) ||
        span.end > WV_IP_MAX_SIZE)
        return WV_REASON_MALFORMED;
    return 0;
}

/* Two fragments of one datagram may not overlap (RFC 5722), and neither may
 * lie beyond the last. */
WV_INLINE uint32_t
wv_esp_spans_conflict(struct wv_esp_span a, struct wv_esp_span b)
{
    return (a.start < b.end || !b.more) && (b.start < a.end || !a.more);
}

/* `seen` has a bit for each ECN codepoint that the fragments had. A mark of
 * congestion must not be lost (RFC 3168, 5.3). Returns 0, or the reason to
 * drop the whole packet. */
WV_INLINE uint32_t
wv_esp_join_ecn(WV_LMEM struct wv_packet *packet,
                WV_LMEM const struct wv_ip *ip, uint32_t seen)
{
    if (!(seen >> WV_ECN_CONGESTED))
        return 0;
    return seen >> WV_ECN_NONE & 1
               ? WV_REASON_CONGESTION
               : wv_esp_carry_ecn(packet, ip, WV_ECN_CONGESTED);
}

#endif
