/* SPDX-License-Identifier: Apache-2.0
 *
 * Finds the plain packets, as wv_is_plain() does, and turns their headers into
 * vectors. It reads no byte that was not captured. */
#ifndef WV_VECTOR_PARSE_H
#define WV_VECTOR_PARSE_H

#include "state.h"

/* Read in place of a packet that is not plain. */
static const uint8_t no_packet[WV_IPV6_SIZE + 32];

_Static_assert(offsetof(struct wv_packet, wire_size) == 12 &&
                   offsetof(struct wv_packet, ethertype) == 20 &&
                   offsetof(struct wv_packet, network) == 24,
               "find_headers() reads these by their place");

struct headers {
    /* Pointers to the rows that end with the subscriber's address, with UDP's
     * header, and with TCP's if that much was captured. */
    wv_lane_field own_at, udp_at, tcp_at;
    wv_lane_field wire_size; /* From the IP header on. */
};

/* Returns the packets among `chosen` that have an IP header and eight bytes
 * more. Sets `room` to the captured bytes. */
SIMD uint64_t
find_headers(struct state *state, struct headers *headers,
             const struct wv_task *tasks, uint64_t chosen, size_t first,
             uint32_t inbound)
{
    static const uint64_t in_order[] = {0, 1, 2, 3, 4, 5, 6, 7};
    uintptr_t packet = (uintptr_t)&tasks[first].packet;
    struct rows buffer = load_rows(packet, sizeof(*tasks), in_order);
    struct rows link = load_rows(packet + 16, sizeof(*tasks), in_order);
    vector network = LOW_WORD(link.second);
    vector captured = LOW_WORD(buffer.second) - network;
    condition ipv6 = EQUAL(link.first >> 32, WV_ETHERTYPE_IPV6);
    vector header = ip_header_size(ipv6);
    condition readable = is_in(chosen, first) &
                         (ipv6 | EQUAL(link.first >> 32, WV_ETHERTYPE_IPV4)) &
                         LESS(WV_UDP_SIZE - 1, captured - header);
    vector ip =
        choose(readable, buffer.first + network, all((uintptr_t)no_packet));

    AT(state->ip) = ip;
    AT(state->room) = captured;
    AT(state->remote_at) = ip + address_row_at(ipv6, !inbound);
    AT(headers->own_at) = ip + address_row_at(ipv6, inbound);
    AT(headers->udp_at) = ip + header + (uint64_t)(WV_UDP_SIZE - 16);
    AT(headers->tcp_at) = ip + only(LESS(WV_TCP_SIZE - 1, captured - header),
                                    header + (WV_TCP_SIZE - 16));
    AT(headers->wire_size) = (buffer.second >> 32) - network;
    state->ipv6 |= set_of(ipv6, first);
    return set_of(readable, first);
}

SIMD void
load_headers(struct state *state, const struct headers *headers, size_t first)
{
    struct rows own = wire_rows_at(headers->own_at + first);

    AT(state->own.high) = own.first;
    AT(state->own.low) = own.second;
    AT(state->ip_start) = wire_rows_at(state->ip + first).first;
    AT(state->ports) = wire_rows_at(headers->udp_at + first).second;
    AT(state->transport) = wire_rows_at(headers->tcp_at + first).second;
}

/* Returns the packets whose headers are plain. */
SIMD uint64_t
check_headers(struct state *state, const struct headers *headers, size_t first,
              uint32_t inbound)
{
    condition ipv6 = is_in(state->ipv6, first);
    vector start = AT(state->ip_start), ports = AT(state->ports);
    vector size = choose(ipv6, WV_IPV6_SIZE + (start >> 16 & 0xffff),
                         start >> 32 & 0xffff);
    vector room = choose(LESS(size, AT(state->room)), size, AT(state->room));
    /* IPv4's protocol lies in the address's row. */
    vector protocol = choose(ipv6, start >> 8,
                             inbound ? AT(state->own.high) >> 16
                                     : AT(state->own.low) >> 48) &
                      0xff;
    condition tcp = EQUAL(protocol, WV_PROTOCOL_TCP);
    condition plain =
        EQUAL(start & choose(ipv6, all(0xf0ull << 56),
                             all(0xffull << 56 | WV_IPV4_FRAGMENT_BITS)),
              choose(ipv6, all(0x60ull << 56), all(0x45ull << 56))) &
        (tcp | EQUAL(protocol, WV_PROTOCOL_UDP)) &
        ~LESS(room - ip_header_size(ipv6),
              choose(tcp, all(WV_TCP_SIZE), all(WV_UDP_SIZE))) &
        ~LESS(AT(headers->wire_size), size);

    AT(state->room) = room;
    AT(state->transport) = choose(tcp, AT(state->transport), ports);
    AT(state->ports) =
        inbound ? (ports >> 16 & 0xffff0000) | ports >> 48 : ports >> 32;
    state->tcp |= set_of(tcp, first);
    return set_of(plain, first);
}

/* Returns the plain packets among `chosen`. */
SIMD uint64_t
parse(struct state *state, const struct wv_task *tasks, uint64_t chosen,
      uint32_t inbound)
{
    struct headers headers;
    uint64_t readable = 0, plain = 0;

    EACH_VECTOR(chosen)
    readable |= find_headers(state, &headers, tasks, chosen, first, inbound);
    EACH_VECTOR(readable)
    load_headers(state, &headers, first);
    EACH_VECTOR(readable)
    plain |= check_headers(state, &headers, first, inbound);
    return plain & readable;
}

#endif
