/* SPDX-License-Identifier: Apache-2.0
 *
 * The hot path: whole TCP and UDP with no options or extension headers, where
 * every field is at a fixed offset. It decides nothing itself. The rules are
 * mapping.h's, and whatever is not plain takes the general path. */
#ifndef WV_LISPP_PLAIN_H
#define WV_LISPP_PLAIN_H

#include "lispp/mapping.h"

WV_INLINE wv_offset
wv_plain_transport(wv_offset at, uint32_t ipv6)
{
    return at + (ipv6 ? WV_IPV6_SIZE : WV_IPV4_SIZE);
}

WV_INLINE wv_offset
wv_plain_address(wv_offset at, uint32_t inbound, uint32_t ipv6)
{
    return at + (ipv6 ? WV_IPV6_SOURCE + 16 * inbound
                      : WV_IPV4_SOURCE + 4 * inbound);
}

WV_INLINE uint32_t
wv_plain_protocol(WV_LMEM struct wv_packet *packet, uint32_t ipv6)
{
    wv_offset at = packet->network;

    return wv_read8(packet,
                    at + (ipv6 ? WV_IPV6_NEXT_HEADER : WV_IPV4_PROTOCOL));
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
    wv_offset at = packet->network;
    wv_offset transport = wv_plain_transport(at, ipv6);
    wv_offset end, needed;
    uint32_t protocol;

    if (transport > packet->size)
        return 0;
    if (ipv6) {
        if (wv_read8(packet, at) >> 4 != 6)
            return 0;
        end = transport + wv_read16(packet, at + WV_IPV6_LENGTH);
    } else {
        if (wv_read8(packet, at) != 0x45 ||
            (wv_read16(packet, at + WV_IPV4_FLAGS) & 0x3fff))
            return 0;
        end = at + wv_read16(packet, at + 2);
    }
    protocol = wv_plain_protocol(packet, ipv6);
    if (!wv_is_tcp_or_udp(protocol))
        return 0;
    needed =
        transport + (wv_plain_is_udp(protocol) ? WV_UDP_SIZE : WV_TCP_SIZE);
    return needed <= end && needed <= packet->size && end <= packet->wire_size;
}

WV_INLINE uint32_t
wv_lispp_plan_plain(WV_LMEM struct wv_worker *worker,
                    WV_LMEM struct wv_packet *packet,
                    WV_LMEM struct wv_job *job, uint32_t inbound,
                    uint32_t ipv6)
{
    wv_offset at = packet->network;
    wv_offset ports = wv_plain_transport(at, ipv6);
    uint32_t protocol = wv_plain_protocol(packet, ipv6);
    uint32_t port = wv_read16(packet, ports + 2 * inbound);
    uint32_t remote_port = wv_read16(packet, ports + (2 - 2 * inbound));

    wv_address_read(&job->endpoint, packet,
                    wv_plain_address(at, inbound, ipv6), ipv6);
    job->endpoint.word[WV_ENDPOINT_PORT] = port;
    job->form = WV_FORM_PLAIN;
    job->ip.ipv6 = ipv6;
    job->ip.protocol = protocol;
    job->pool = wv_pool_find(worker, &job->endpoint, ipv6);
    if (!job->pool)
        return WV_REASON_NOT_POOL;
    return wv_lispp_choose(worker, job, inbound, ipv6, WV_TRANSPORT_TCP_UDP,
                           remote_port);
}

WV_INLINE void
wv_lispp_commit_plain(WV_LMEM struct wv_packet *packet,
                      WV_LMEM const struct wv_job *job, uint32_t inbound,
                      uint32_t ipv6)
{
    wv_offset at = packet->network;
    wv_offset ports = wv_plain_transport(at, ipv6);
    uint32_t udp = wv_plain_is_udp(job->ip.protocol);
    uint32_t port = job->endpoint.word[WV_ENDPOINT_PORT];
    uint64_t change = wv_address_edit(
        &job->endpoint, packet, wv_plain_address(at, inbound, ipv6), ipv6);

    if (!ipv6)
        wv_checksum_patch(packet, at + WV_IPV4_CHECKSUM, change);
    change += wv_edit16(packet, ports + 2 * inbound, port);
    wv_checksum_patch_transport(
        packet, ports + (udp ? WV_UDP_CHECKSUM : WV_TCP_CHECKSUM), change,
        udp);
}

#endif
