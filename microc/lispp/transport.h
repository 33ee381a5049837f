/* SPDX-License-Identifier: Apache-2.0
 *
 * Plans one IP header and the transport header behind it, whether they are a
 * packet's own or an ICMP error's quote. */
#ifndef WV_LISPP_TRANSPORT_H
#define WV_LISPP_TRANSPORT_H

#include "lispp/mapping.h"

/* A quote may stop before the checksum, which is then not there to mend. Any
 * other header must be whole. Returns 0 or a reason. */
WV_INLINE uint32_t
wv_lispp_locate_checksum(WV_LMEM struct wv_packet *packet,
                         WV_LMEM struct wv_job *job, uint32_t offset,
                         uint32_t header_size)
{
    uint32_t at = job->ip.transport + offset;

    if (job->form == WV_FORM_QUOTED) {
        /* RFC 792 promises eight bytes. */
        if (job->ip.transport + 8 > job->outer.end)
            return WV_REASON_ICMP_QUOTE;
        if (at >= job->outer.end) {
            job->checksum_at = 0;
            return job->ip.transport + 8 > packet->size ? WV_REASON_TRUNCATED
                                                        : 0;
        }
        /* Half a checksum can be neither mended nor shown. */
        if (at + 2 > job->outer.end)
            return WV_REASON_ICMP_QUOTE;
    } else if (WV_UNLIKELY(job->ip.transport + header_size > job->ip.end)) {
        return WV_REASON_MALFORMED;
    }
    job->checksum_at = at;
    return WV_UNLIKELY(at + 2 > packet->size) ? WV_REASON_TRUNCATED : 0;
}

/* Plans job->ip, whose address at `end` is in job->endpoint and in job->pool.
 * Returns the reason. */
WV_RARE uint32_t
wv_lispp_plan_transport(WV_LMEM struct wv_worker *worker,
                        WV_LMEM struct wv_packet *packet,
                        WV_LMEM struct wv_job *job, uint32_t inbound,
                        uint32_t end)
{
    uint32_t transport = wv_transport_of(&job->ip);
    uint32_t at = job->ip.transport;
    uint32_t remote_port = 0;
    uint32_t fault = 0;

    if (transport <= WV_TRANSPORT_OTHER_PORTS) {
        uint32_t tcp = job->ip.protocol == WV_PROTOCOL_TCP;

        fault = wv_lispp_locate_checksum(
            packet, job, tcp ? WV_TCP_CHECKSUM : WV_UDP_CHECKSUM,
            tcp ? WV_TCP_SIZE : WV_UDP_SIZE);
        if (!fault) {
            job->port_at = at + 2 * end;
            job->endpoint.word[WV_ENDPOINT_PORT] =
                wv_read16(packet, at + 2 * end);
            remote_port = wv_read16(packet, at + 2 - 2 * end);
        }
    } else if (transport == WV_TRANSPORT_ECHO) {
        fault = wv_lispp_locate_checksum(packet, job, WV_ICMP_CHECKSUM,
                                         WV_ICMP_SIZE);
        if (!fault && at + WV_ICMP_SIZE > packet->size)
            fault = WV_REASON_TRUNCATED;
        if (!fault && wv_icmp_kind(packet, &job->ip) != WV_ICMP_ECHO)
            fault = job->form == WV_FORM_QUOTED ? WV_REASON_ICMP_QUOTE
                                                : WV_REASON_ICMP_TYPE;
        if (!fault) {
            job->port_at = at + WV_ICMP_IDENTIFIER;
            job->endpoint.word[WV_ENDPOINT_PORT] =
                wv_read16(packet, job->port_at);
        }
    } else {
        job->port_at = 0;
        job->checksum_at = 0;
    }
    if (WV_UNLIKELY(fault))
        return wv_pass_or_refuse(worker, &job->endpoint, job->ip.ipv6, fault);
    return wv_lispp_choose(worker, job, inbound, job->ip.ipv6, transport,
                           remote_port);
}

#endif
