/* SPDX-License-Identifier: Apache-2.0
 *
 * Takes a frame out of the tunnel in which a switch mirrored it: ERSPAN
 * (draft-foschiano-erspan-03) or VXLAN (RFC 7348). Only the operator's own
 * mirrors are opened, and only once. Otherwise a subscriber could wrap packets
 * from any number of made-up clients, and so uncover any name. */
#ifndef MON_MIRROR_H
#define MON_MIRROR_H

#include "front_end.h"
#include "headers.h"
#include "settings.h"

enum {
    MON_GRE_CHECKSUM = 0x8000,
    MON_GRE_KEY = 0x2000,
    MON_GRE_SEQUENCE = 0x1000,
    MON_GRE_REFUSED = 0x4c07, /* Routing, and any version but 0. */
    MON_GRE_ERSPAN = 0x88be,  /* Types I and II. */
    MON_GRE_ERSPAN_3 = 0x22eb,

    MON_ERSPAN_SESSION = 0x3ff,
    MON_ERSPAN_FRAME_TYPE = 0x7c00,
    MON_ERSPAN_IP_FRAME = 0x0800,
    MON_ERSPAN_SUBHEADER = 1,

    MON_VXLAN_HAS_VNI = 0x08000000,
    MON_VXLAN_NEXT_PROTOCOL =
        0x04000000 /* GPE, which need not carry frames. */
};

/* What a tunnel's headers say. */
struct mon_tunnel {
    uint32_t type, port, id;
    bool is_ethernet;
};

/* These take the tunnel's headers off `rest`, and return whether they are
 * valid. */
WV_INLINE bool
mon_take_erspan(struct mon_span *rest, struct mon_tunnel *tunnel)
{
    uint32_t flags = mon_take_number(rest, 2),
             protocol = mon_take_number(rest, 2);
    uint32_t version, last;

    tunnel->type = MON_MIRROR_ERSPAN;
    if (flags & MON_GRE_REFUSED ||
        (protocol != MON_GRE_ERSPAN && protocol != MON_GRE_ERSPAN_3))
        return false;
    mon_take(rest, 4 * (size_t)__builtin_popcount(flags & (MON_GRE_CHECKSUM |
                                                           MON_GRE_KEY |
                                                           MON_GRE_SEQUENCE)));
    /* Type I has neither a sequence number nor a header of its own. */
    if (protocol == MON_GRE_ERSPAN && !(flags & MON_GRE_SEQUENCE))
        return true;
    version = mon_take_number(rest, 2) >> 12;
    tunnel->id = mon_take_number(rest, 2) & MON_ERSPAN_SESSION;
    mon_take(rest, 4);
    if (protocol == MON_GRE_ERSPAN)
        return version == 1;
    mon_take(rest, 2);
    last = mon_take_number(rest, 2);
    mon_take(rest, last & MON_ERSPAN_SUBHEADER ? 8 : 0);
    tunnel->is_ethernet = !(last & MON_ERSPAN_FRAME_TYPE);
    return version == 2 &&
           (tunnel->is_ethernet ||
            (last & MON_ERSPAN_FRAME_TYPE) == MON_ERSPAN_IP_FRAME);
}

WV_INLINE bool
mon_take_vxlan(struct mon_span *rest, struct mon_tunnel *tunnel)
{
    uint32_t flags;

    tunnel->type = MON_MIRROR_VXLAN;
    mon_take(rest, 2);
    tunnel->port = mon_take_number(rest, 2);
    mon_take(rest, 4);
    flags = mon_take_number(rest, 4);
    tunnel->id = mon_take_number(rest, 4) >> 8;
    return (flags & (MON_VXLAN_HAS_VNI | MON_VXLAN_NEXT_PROTOCOL)) ==
           MON_VXLAN_HAS_VNI;
}

WV_INLINE bool
mon_mirror_matches(const struct mon_mirror *mirror,
                   const struct mon_tunnel *tunnel, const uint8_t *addresses,
                   uint32_t ipv6)
{
    uint32_t differs = 0;

    if (mirror->type != tunnel->type || mirror->port != tunnel->port ||
        mirror->ipv6 != ipv6 ||
        (mirror->id != MON_MIRROR_NO_ID && mirror->id != tunnel->id))
        return false;
    for (size_t at = 0; at < (ipv6 ? 32u : 8u); at += 4)
        differs |=
            (mon_load32(addresses + at) & mon_load32(mirror->masks + at)) ^
            mon_load32(mirror->ends + at);
    return !differs;
}

/* Call it before mon_headers_parse(). If the packet came by a named mirror, it
 * becomes the frame that was mirrored. Of a mirror's packet that was
 * fragmented, the first fragment reads as a truncated capture does. */
WV_OUTLINE void
mon_unwrap_mirror(const struct mon_settings *settings,
                  struct mon_headers *headers)
{
    struct wv_packet *packet = &headers->packet;
    struct mon_tunnel tunnel = {.id = MON_MIRROR_NO_ID, .is_ethernet = true};
    struct wv_link link;
    struct wv_ip ip;
    struct mon_span rest;
    uint32_t end, at;

    headers->is_mirrored = false;
    wv_link_begin(packet, &link);
    if (!wv_is_ip(link.ethertype) &&
        (wv_link_walk(packet, &link) || !wv_is_ip(link.ethertype)))
        return;
    ip.at = link.at;
    ip.ipv6 = link.ethertype == WV_ETHERTYPE_IPV6;
    if (wv_ip_check(packet, &ip) || wv_ip_parse(packet, &ip) ||
        ip.fragment == WV_LATER_FRAGMENT || ip.end < ip.transport)
        return;
    end = ip.end < packet->size ? ip.end : packet->size;
    rest = mon_span_of(packet->data + ip.transport, end - ip.transport);
    if (ip.protocol == WV_PROTOCOL_GRE ? !mon_take_erspan(&rest, &tunnel)
                                       : ip.protocol != WV_PROTOCOL_UDP ||
                                             !mon_take_vxlan(&rest, &tunnel))
        return;
    if (rest.failed || !rest.size)
        return;
    for (uint32_t i = 0; i < settings->mirror_count && !headers->is_mirrored;
         i++)
        headers->is_mirrored = mon_mirror_matches(
            &settings->mirrors[i], &tunnel,
            packet->data + wv_ip_address_at(&ip, WV_SOURCE), ip.ipv6);
    if (!headers->is_mirrored)
        return;
    at = end - (uint32_t)rest.size;
    *packet = (struct wv_packet){
        .data = packet->data + at,
        .size = end - at,
        .wire_size = ip.end - at,
        .ethertype = wv_ethertype_of_version(packet->data[at])};
    headers->is_ethernet = tunnel.is_ethernet;
    if (tunnel.is_ethernet)
        wv_front_end_parse(packet);
}

#endif
