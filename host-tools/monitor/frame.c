/* SPDX-License-Identifier: Apache-2.0 */
#include "frame.h"

#include "api.h"
#include "net/link.h"
#include "network.h"
#include "plain.h"
#include "transport.h"
#include "verdict.h"

#define FRAME_MACS_SIZE 12
#define FRAME_MAX_TAGS 4
#define FRAME_NO_NEXT_HEADER 59
#define FRAME_LOCAL_MAC 0x0200
/* Above the 32 bits of two ports, so fragments get a flow entry of their
 * own. */
#define FRAME_FRAGMENTS_MARK (UINT64_C(1) << 32)

static uint32_t
write_link(const struct mon_context *ctx, uint8_t *out)
{
    const struct mon_headers *headers = ctx->headers;
    const uint8_t *data = headers->packet.data;
    uint32_t macs = ctx->worker->feed.policy.macs, at = FRAME_MACS_SIZE;

    memset(out, 0, FRAME_MACS_SIZE);
    if (macs == MON_MACS_TIMESTAMP) {
        mon_store16(out, FRAME_LOCAL_MAC);
        mon_store32(out + 2, ctx->second);
        mon_store16(out + 6, FRAME_LOCAL_MAC);
        mon_store32(out + 8, (uint32_t)(headers->time % MON_NANOSECONDS));
    } else if (macs == MON_MACS_KEEP && headers->is_ethernet) {
        memcpy(out, data, FRAME_MACS_SIZE);
        /* An IPv6 group's MAC repeats the end of its address. */
        if (mon_load16(out) == 0x3333 &&
            ctx->role[WV_DESTINATION] != MON_WELL_KNOWN)
            memset(out + 3, 0, 3);
    }
    if (mon_has_option(ctx, MON_KEEPS_VLANS) && headers->is_ethernet) {
        for (; at < FRAME_MACS_SIZE + FRAME_MAX_TAGS * WV_VLAN_SIZE &&
               wv_is_vlan_tag(mon_load16(data + at));
             at += WV_VLAN_SIZE)
            memcpy(out + at, data + at, WV_VLAN_SIZE);
    }
    mon_store16(out + at, headers->content == MON_ARP ? WV_ETHERTYPE_ARP
                          : headers->ip.ipv6          ? WV_ETHERTYPE_IPV6
                                                      : WV_ETHERTYPE_IPV4);
    return at + 2;
}

/* Later fragments have no ports, so the first fragment stores its verdict for
 * them. */
WV_OUTLINE bool
shows_counted_server(const struct mon_context *ctx)
{
    const struct mon_headers *headers = ctx->headers;
    const struct mon_hash_secret *secret = ctx->worker->feed.secret;
    enum wv_end far = ctx->role[WV_SOURCE] == MON_CLIENT;
    const uint8_t *id_at = headers->packet.data + headers->ip.id_at;
    struct mon_flow *fragments;
    uint64_t id;
    bool shown;

    if (ctx->role[!far] != MON_CLIENT || ctx->role[far] != MON_SERVER)
        return false;
    shown = headers->ip.fragment != WV_LATER_FRAGMENT &&
            mon_judge_server(ctx, far);
    if (!headers->ip.fragment)
        return shown;
    id = mon_hash_pair(
        secret,
        mon_hash(secret, headers->address[WV_SOURCE],
                 2 * mon_address_size(headers)),
        FRAME_FRAGMENTS_MARK |
            (headers->ip.ipv6 ? mon_load32(id_at) : mon_load16(id_at)));
    if (headers->ip.fragment == WV_LATER_FRAGMENT) {
        fragments = mon_flow_find(ctx, id);
        return fragments && fragments->server_verdict == MON_SHOWN;
    }
    if ((fragments = mon_flow_start(ctx, id, MON_BRIEF_LIFE)))
        fragments->server_verdict = shown ? MON_SHOWN : MON_HIDDEN;
    return shown;
}

WV_INLINE bool
shows_server(const struct mon_context *ctx)
{
    return !mon_has_option(ctx, MON_COUNTS_SERVERS) ||
           shows_counted_server(ctx);
}

/* For packets without a complete TCP or UDP header. */
WV_OUTLINE struct mon_extent
write_other_body(struct mon_context *ctx, bool *shown, uint8_t *out)
{
    const struct mon_headers *headers = ctx->headers;
    struct wv_packet packet = headers->packet;
    enum wv_icmp_kind kind = headers->captured < WV_ICMP_SIZE
                                 ? WV_ICMP_NONE
                                 : wv_icmp_kind(&packet, &headers->ip);

    /* A malformed TCP segment must not renew its flow's entry. */
    if (headers->ip.fragment != WV_LATER_FRAGMENT &&
        headers->ip.protocol != WV_PROTOCOL_TCP)
        mon_follow_datagrams(ctx);
    *shown = shows_server(ctx);
    if (kind != WV_ICMP_NONE)
        return mon_write_icmp(ctx, kind, shown, out);
    return (struct mon_extent){0, headers->length};
}

WV_INLINE struct mon_extent
write_datagram(struct mon_context *ctx, uint8_t *out, size_t room)
{
    const struct mon_headers *headers = ctx->headers;
    uint32_t header_size = mon_ip_header_size(&headers->ip);
    uint32_t protocol = headers->ip.protocol, checksum_at;
    struct mon_extent body;
    bool shown;

    if (WV_UNLIKELY(!headers->transport_size)) {
        body = write_other_body(ctx, &shown, out + header_size);
        checksum_at = body.size ? WV_ICMP_CHECKSUM : 0;
    } else if (protocol == WV_PROTOCOL_TCP) {
        body = mon_write_tcp(ctx, out + header_size, room - header_size);
        checksum_at = WV_TCP_CHECKSUM;
        shown = shows_server(ctx);
    } else {
        body = mon_write_udp(ctx, out + header_size, room - header_size);
        checksum_at = WV_UDP_CHECKSUM;
        shown = shows_server(ctx);
    }
    if (mon_has_option(ctx, MON_FITS_LENGTHS))
        body.cut = 0;
    /* The IP header must not name a next header that is absent. */
    if (WV_UNLIKELY(!body.size &&
                    (!body.cut ||
                     (headers->ip.ipv6 && wv_ipv6_is_extension(protocol)))))
        protocol = FRAME_NO_NEXT_HEADER;
    mon_write_ip(ctx, shown, protocol, body, checksum_at, out);
    if (ctx->flow)
        mon_count_bytes_once(ctx, ctx->flow);
    return (struct mon_extent){header_size + body.size, body.cut};
}

MON_FLATTEN WV_OUTLINE struct mon_extent
write_frame(struct mon_feed_worker *worker, const struct mon_headers *headers,
            const uint8_t *roles, uint32_t second, uint8_t *out, size_t room)
{
    struct mon_context ctx = {worker,
                              headers,
                              NULL,
                              second,
                              headers->packet.wire_size,
                              {roles[0], roles[1]}};
    struct mon_extent extent = {0, 0};
    uint32_t link_size;

    if (WV_UNLIKELY(headers->content >= MON_NOT_IP)) {
        mon_add(headers->content == MON_NOT_IP ? &worker->counters.not_ip
                                               : &worker->counters.malformed,
                1);
        return extent;
    }

    mon_add(&worker->counters.no_client,
            (ctx.role[WV_SOURCE] != MON_CLIENT) &
                (ctx.role[WV_DESTINATION] != MON_CLIENT));
    link_size = write_link(&ctx, out);
    if (WV_UNLIKELY(headers->content == MON_ARP))
        extent.size = mon_write_arp(&ctx, out + link_size);
    else
        extent = write_datagram(&ctx, out + link_size, room - link_size);
    extent.size += link_size;
    return extent;
}

/* Prefetches for the whole burst, so that the cache misses overlap. */
static void
prefetch_burst(struct mon_feed_worker *worker,
               const struct mon_headers *packets, unsigned count,
               uint8_t (*roles)[2])
{
    uint64_t flows[MON_BURST_SIZE], names[MON_BURST_SIZE];
    unsigned lookups = 0;

    for (unsigned i = 0; i < count; i++) {
        const struct mon_headers *headers = &packets[i];

        flows[i] = headers->flow;
        if (WV_UNLIKELY(headers->has_lookup)) {
            flows[i] = headers->lookup.flow;
            names[lookups++] = headers->lookup.name;
        }
        if (WV_UNLIKELY(headers->content >= MON_NOT_IP))
            continue;
        for (unsigned end = 0; end < 2; end++)
            roles[i][end] =
                mon_role_of(&worker->feed.clients, headers->address[end],
                            headers->ip.ipv6);
        /* Prefetches the client's pseudonym, or both if both ends need one. */
        mon_cryptopan_prefetch(
            &worker->cryptopan,
            headers->address[roles[i][WV_SOURCE] != MON_CLIENT]);
        if (roles[i][WV_SOURCE] == roles[i][WV_DESTINATION])
            mon_cryptopan_prefetch(
                &worker->cryptopan,
                headers->address[roles[i][WV_SOURCE] == MON_CLIENT]);
    }
    mon_table_prefetch(&worker->flows, flows, count);
    if (lookups)
        mon_sets_prefetch(worker->feed.sets, names, lookups);
}

MON_FLATTEN WV_PER_CPU void
mon_write_frames(struct mon_feed_worker *worker,
                 const struct mon_headers *packets, unsigned count,
                 uint8_t *const *frames, size_t room,
                 struct mon_extent *extents)
{
    uint8_t roles[MON_BURST_SIZE][2] = {{0}};
    bool has_plain_policy = mon_has_plain_policy(worker);
    uint64_t bytes = 0;

    prefetch_burst(worker, packets, count, roles);
    for (unsigned i = 0; i < count; i++) {
        const struct mon_headers *headers = &packets[i];
        uint64_t second = (uint64_t)headers->time / MON_NANOSECONDS;

        bytes += headers->packet.wire_size;
        mon_cryptopan_set_time(&worker->cryptopan, &worker->crypto,
                               &worker->feed.policy, second);
        if (!has_plain_policy || !headers->is_plain ||
            !mon_write_plain(worker, headers, roles[i], (uint32_t)second,
                             frames[i], &extents[i]))
            extents[i] = write_frame(worker, headers, roles[i],
                                     (uint32_t)second, frames[i], room);
    }
    mon_add(&worker->counters.bytes, bytes);
    mon_add(&worker->counters.packets, count);
    for (unsigned i = 0; worker->feed.has_mirrors && i < count; i++)
        mon_add(&worker->counters.mirrored, packets[i].is_mirrored);
}
