/* SPDX-License-Identifier: Apache-2.0
 *
 * LISPP's last step: write the new endpoint and mend every checksum over it.
 * The plan has checked each offset, so this cannot fail. */
#ifndef WV_LISPP_COMMIT_H
#define WV_LISPP_COMMIT_H

#include "lispp/job.h"

/* Rewrites job->ip and its transport header, and returns the change that all
 * of it makes to a checksum further out. */
WV_INLINE uint64_t
wv_lispp_commit_headers(WV_LMEM struct wv_packet *packet,
                        WV_LMEM const struct wv_job *job)
{
    uint32_t ipv6 = job->ip.ipv6;
    uint64_t address =
        wv_address_edit(&job->endpoint, packet, job->address_at, ipv6);
    uint64_t port = 0;
    uint64_t all = address;

    if (!ipv6)
        all +=
            wv_checksum_patch(packet, job->ip.at + WV_IPV4_CHECKSUM, address);
    if (job->port_at)
        port = wv_edit16(packet, job->port_at,
                         job->endpoint.word[WV_ENDPOINT_PORT]);
    all += port;
    if (WV_UNLIKELY(!job->checksum_at))
        return all;
    if (job->ip.protocol == WV_PROTOCOL_UDP ||
        job->ip.protocol == WV_PROTOCOL_UDP_LITE)
        return all +
               wv_checksum_patch_udp(packet, job->checksum_at, address + port);
    /* ICMP alone has no pseudo-header. */
    if (WV_UNLIKELY(job->ip.protocol == WV_PROTOCOL_ICMP))
        address = 0;
    return all + wv_checksum_patch(packet, job->checksum_at, address + port);
}

/* An error takes its quote's new address, whoever sent it: a gateway's or a
 * last hop's address would name the line (RFC 5508, REQ-5). */
WV_OUTLINE void
wv_lispp_commit_error(WV_LMEM struct wv_packet *packet,
                      WV_LMEM const struct wv_job *job)
{
    WV_LMEM const struct wv_ip *outer = &job->outer;
    uint32_t end = job->address_at == wv_ip_address_at(&job->ip, WV_SOURCE)
                       ? WV_DESTINATION
                       : WV_SOURCE;
    uint64_t quote = wv_lispp_commit_headers(packet, job);
    uint64_t address = wv_address_edit(
        &job->endpoint, packet, wv_ip_address_at(outer, end), outer->ipv6);

    if (outer->ipv6)
        quote += address;
    else
        wv_checksum_patch(packet, outer->at + WV_IPV4_CHECKSUM, address);
    wv_checksum_patch(packet, outer->transport + WV_ICMP_CHECKSUM, quote);
}

WV_INLINE void
wv_lispp_commit(WV_LMEM struct wv_packet *packet,
                WV_LMEM const struct wv_job *job)
{
    if (WV_UNLIKELY(job->quoted))
        wv_lispp_commit_error(packet, job);
    else
        wv_lispp_commit_headers(packet, job);
}

#endif
