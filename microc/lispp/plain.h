/* SPDX-License-Identifier: Apache-2.0
 *
 * The hot path: whole TCP and UDP with no options or extension headers, where
 * every field is in a fixed word. It decides nothing itself. The rules are
 * mapping.h's, and whatever is not plain takes the general path. */
#ifndef WV_LISPP_PLAIN_H
#define WV_LISPP_PLAIN_H

#include "lispp/mapping.h"

/* In place of a reason: take the general path after all. */
#define WV_NOT_PLAIN WV_REASON_COUNT

/* These two count in words. */
WV_INLINE uint32_t
wv_plain_ports_at(uint32_t ipv6)
{
    return (ipv6 ? WV_IPV6_SIZE : WV_IPV4_SIZE) / 4;
}

WV_INLINE uint32_t
wv_plain_address_at(uint32_t inbound, uint32_t ipv6)
{
    return ipv6 ? WV_IPV6_SOURCE / 4 + 4 * inbound
                : WV_IPV4_SOURCE / 4 + inbound;
}

WV_INLINE uint32_t
wv_plain_protocol(WV_LMEM struct wv_packet *packet, uint32_t ipv6)
{
    return (ipv6 ? wv_header_word(packet, 1) >> 8
                 : wv_header_word(packet, 2) >> 16) &
           0xff;
}

/* Of the two, only UDP's number is odd. */
WV_INLINE uint32_t
wv_plain_is_udp(uint32_t protocol)
{
    return protocol & 1;
}

WV_INLINE uint32_t
wv_is_plain(WV_LMEM struct wv_packet *packet, uint32_t ipv6)
{
    uint32_t captured = packet->size - packet->network;
    uint32_t needed = ipv6 ? WV_IPV6_SIZE : WV_IPV4_SIZE;
    uint32_t first, size, protocol;

    if (WV_UNLIKELY(needed > captured))
        return 0;
    first = wv_header_word(packet, 0);
    if (ipv6) {
        if (WV_UNLIKELY(first >> 28 != 6))
            return 0;
        size = WV_IPV6_SIZE + (wv_header_word(packet, 1) >> 16);
    } else {
        if (WV_UNLIKELY(first >> 24 != 0x45 ||
                        (wv_header_word(packet, 1) & 0x3fff)))
            return 0;
        size = first & 0xffff;
    }
    protocol = wv_plain_protocol(packet, ipv6);
    if (WV_UNLIKELY(!wv_is_tcp_or_udp(protocol)))
        return 0;
    needed += WV_UDP_SIZE +
              ((wv_plain_is_udp(protocol) - 1) & (WV_TCP_SIZE - WV_UDP_SIZE));
    return WV_LIKELY(needed <= size && needed <= captured &&
                     packet->network + size <= packet->wire_size);
}

/* Brings the subscriber's port to the top of the ports' word, or takes it
 * back. */
WV_INLINE uint32_t
wv_plain_own_port_first(uint32_t ports, uint32_t inbound)
{
    return inbound ? wv_rotate_left(ports, 16) : ports;
}

WV_INLINE void
wv_plain_read_address(WV_LMEM struct wv_endpoint *endpoint,
                      WV_LMEM struct wv_packet *packet, uint32_t end,
                      uint32_t ipv6)
{
    uint32_t at = wv_plain_address_at(end, ipv6);
    uint32_t last = ipv6 ? 3 : 0;
    uint32_t i;

    WV_UNROLLED
    for (i = 0; i <= last; i++)
        endpoint->word[last - i] = wv_header_word(packet, at + i);
}

WV_INLINE uint32_t
wv_lispp_plan_plain(WV_LMEM struct wv_worker *worker,
                    WV_LMEM struct wv_packet *packet,
                    WV_LMEM struct wv_job *job, uint32_t inbound,
                    uint32_t ipv6)
{
    uint32_t ports = wv_plain_own_port_first(
        wv_header_word(packet, wv_plain_ports_at(ipv6)), inbound);
    WV_LMEM const struct wv_pool *pool;

    job->ip.protocol = wv_plain_protocol(packet, ipv6);
    wv_plain_read_address(&job->endpoint, packet, inbound, ipv6);
    job->endpoint.word[WV_ENDPOINT_PORT] = ports >> 16;
    job->form = ipv6 ? WV_FORM_PLAIN_IPV6 : WV_FORM_PLAIN_IPV4;
    job->pool = wv_pool_find(worker, &job->endpoint, ipv6);
    if (WV_UNLIKELY(!job->pool))
        return WV_REASON_NOT_POOL;
    pool = wv_pool_at(worker, job->pool);
    if (WV_UNLIKELY(pool->remotes | pool->unlinking)) {
        if (pool->unlinking)
            return WV_NOT_PLAIN;
        wv_plain_read_address(&job->remote, packet, !inbound, ipv6);
    }
    job->remote.word[WV_ENDPOINT_PORT] = ports & 0xffff;
    return wv_lispp_choose(worker, job, inbound, ipv6, WV_TRANSPORT_TCP_UDP);
}

/* Writes a word, and returns the change to checksums. */
WV_INLINE uint64_t
wv_plain_edit(WV_LMEM struct wv_packet *packet, uint32_t at, uint32_t value)
{
    uint32_t old = wv_header_word(packet, at);

    wv_header_set_word(packet, at, value);
    return (uint64_t)~old + value;
}

WV_INLINE void
wv_lispp_commit_plain(WV_LMEM struct wv_packet *packet,
                      WV_LMEM const struct wv_job *job, uint32_t inbound,
                      uint32_t ipv6)
{
    uint32_t address_at = wv_plain_address_at(inbound, ipv6);
    uint32_t ports_at = wv_plain_ports_at(ipv6);
    uint32_t last = ipv6 ? 3 : 0;
    uint32_t udp = wv_plain_is_udp(job->ip.protocol);
    /* UDP's checksum is the low half of its word 1, and TCP's the high half of
     * its word 4. The two come mixed, so this is arithmetic and no branch. */
    uint32_t checksum_word = 4u >> 2 * udp;
    uint32_t checksum_at = ports_at + checksum_word;
    uint32_t shift = (checksum_word & 4) * 4;
    uint64_t change = 0;
    uint32_t word, old, i;

    WV_UNROLLED
    for (i = 0; i <= last; i++)
        change += wv_plain_edit(packet, address_at + i,
                                job->endpoint.word[last - i]);
    if (!ipv6) {
        word = wv_header_word(packet, WV_IPV4_CHECKSUM / 4);
        old = word & 0xffff;
        wv_header_set_word(packet, WV_IPV4_CHECKSUM / 4,
                           word ^ old ^ wv_checksum_after(old, change));
    }
    word = wv_plain_own_port_first(wv_header_word(packet, ports_at), inbound);
    word = job->endpoint.word[WV_ENDPOINT_PORT] << 16 | (word & 0xffff);
    change += wv_plain_edit(packet, ports_at,
                            wv_plain_own_port_first(word, inbound));

    word = wv_header_word(packet, checksum_at);
    old = (word >> shift) & 0xffff;
    old ^= wv_transport_checksum_after(old, change, udp);
    wv_header_set_word(packet, checksum_at, word ^ old << shift);
}

#endif
