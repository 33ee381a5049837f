/* SPDX-License-Identifier: Apache-2.0
 *
 * LISPP's first step: read the headers and decide. It writes nothing, so a
 * packet is never half translated. Outbound it looks at the source and inbound
 * at the destination, whatever the other end is. */
#ifndef WV_LISPP_PLAN_H
#define WV_LISPP_PLAN_H

#include "lispp/link_control.h"

/* All but whole, well-formed TCP and UDP. */
WV_OUTLINE uint32_t
wv_lispp_plan_unusual(WV_LMEM struct wv_worker *worker,
                      WV_LMEM struct wv_packet *packet,
                      WV_LMEM struct wv_job *job, uint32_t inbound,
                      uint32_t fault)
{
    uint32_t ipv6 = job->ip.ipv6;
    uint32_t icmp = wv_icmp_kind(packet, &job->ip);

    if (!fault &&
        (job->ip.end > packet->wire_size || job->ip.end < job->ip.transport))
        fault = WV_REASON_MALFORMED;
    if (icmp >= WV_ICMP_ERROR)
        return wv_lispp_plan_error(worker, packet, job, inbound,
                                   icmp == WV_ICMP_ADVICE ? WV_REASON_ICMP_TYPE
                                                          : fault);
    if (icmp == WV_ICMP_LINK_CONTROL || wv_is_routing(job->ip.protocol))
        return wv_lispp_plan_link_control(worker, packet, job, inbound);
    if (!fault && job->ip.fragment != WV_WHOLE)
        fault = WV_REASON_FRAGMENT;
    if (fault)
        return wv_pass_or_refuse(worker, &job->endpoint, ipv6, fault);
    job->pool = wv_pool_find(worker, &job->endpoint, ipv6);
    if (!job->pool)
        return WV_REASON_NOT_POOL;
    return wv_lispp_plan_any_transport(worker, packet, job, inbound, inbound);
}

WV_INLINE uint32_t
wv_lispp_plan_ip(WV_LMEM struct wv_worker *worker,
                 WV_LMEM struct wv_packet *packet, WV_LMEM struct wv_job *job,
                 uint32_t inbound, uint32_t at, uint32_t ipv6)
{
    WV_LMEM struct wv_ip *ip = &job->ip;
    uint32_t fault;

    ip->at = at;
    ip->ipv6 = ipv6;
    fault = wv_ip_check(packet, ip, packet->size);
    if (WV_UNLIKELY(fault))
        return fault;
    job->quoted = 0;
    job->address_at = wv_ip_address_at(ip, inbound);
    wv_address_read(&job->endpoint, packet, job->address_at, ipv6);
    fault = wv_ip_parse(packet, ip);
    if (WV_UNLIKELY(fault || ip->fragment != WV_WHOLE ||
                    ip->end > packet->wire_size ||
                    (ip->protocol != WV_PROTOCOL_TCP &&
                     ip->protocol != WV_PROTOCOL_UDP)))
        return wv_lispp_plan_unusual(worker, packet, job, inbound, fault);
    job->pool = wv_pool_find(worker, &job->endpoint, ipv6);
    if (!job->pool)
        return WV_REASON_NOT_POOL;
    return wv_lispp_plan_transport(worker, packet, job, inbound, inbound,
                                   WV_TRANSPORT_TCP_UDP);
}

/* For a frame whose front end did not reach IP. */
WV_OUTLINE uint32_t
wv_lispp_plan_wrapped(WV_LMEM struct wv_worker *worker,
                      WV_LMEM struct wv_packet *packet,
                      WV_LMEM struct wv_job *job, uint32_t inbound)
{
    uint32_t reason = wv_link_unwrap(packet, &job->link);
    uint32_t type = job->link.ethertype;

    if (reason)
        return reason;
    if (type == WV_ETHERTYPE_ARP)
        return wv_lispp_plan_arp(worker, packet, job, inbound);
    if (type != WV_ETHERTYPE_IPV4 && type != WV_ETHERTYPE_IPV6)
        return WV_REASON_NOT_IP;
    reason = wv_lispp_plan_ip(worker, packet, job, inbound, job->link.at,
                              type == WV_ETHERTYPE_IPV6);
    /* A label does not say what it carries, so what merely looks like a
     * subscriber's packet is neither rewritten nor let through. */
    return job->link.label && reason < WV_FIRST_PASSED ? WV_REASON_MPLS
                                                       : reason;
}

/* Returns the packet's reason. Below WV_FIRST_PASSED the job goes on to the
 * cipher, until wv_lispp_settle(), and then to wv_lispp_commit(). */
WV_INLINE uint32_t
wv_lispp_plan(WV_LMEM struct wv_worker *worker,
              WV_LMEM struct wv_packet *packet, WV_LMEM struct wv_job *job,
              uint32_t inbound)
{
    uint32_t reason;

    if (packet->ethertype == WV_ETHERTYPE_IPV4)
        reason =
            wv_lispp_plan_ip(worker, packet, job, inbound, packet->network, 0);
    else if (packet->ethertype == WV_ETHERTYPE_IPV6)
        reason =
            wv_lispp_plan_ip(worker, packet, job, inbound, packet->network, 1);
    else
        reason = wv_lispp_plan_wrapped(worker, packet, job, inbound);
    job->reason = reason;
    return reason;
}

#endif
