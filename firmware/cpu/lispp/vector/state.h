/* SPDX-License-Identifier: Apache-2.0
 *
 * What the vector path knows about a burst between its steps. Lane n is task
 * n, so a set of packets is the same mask as in burst.h. IPv4 and IPv6 share
 * the vectors: an IPv4 address is a number with no high bits. */
#ifndef WV_VECTOR_STATE_H
#define WV_VECTOR_STATE_H

#include "lispp/steps.h"
#include "simd.h"

struct wide_field {
    wv_lane_field low, high;
};

#define WIDE_AT(field) ((struct wide){AT((field).low), AT((field).high)})

struct state {
    struct wv_lanes lanes;

    /* The packet as it came, until commit() edits it. */
    wv_lane_field ip;       /* A pointer to its IP header. */
    wv_lane_field ip_start; /* That header's first eight bytes. */
    struct wide_field
        own; /* The 16 bytes that end with the subscriber's address. */
    wv_lane_field remote_at; /* A pointer to the same for the remote end. */
    wv_lane_field ports;     /* Its port << 16 | the remote one. */
    wv_lane_field transport; /* The eight bytes that have the checksum. */
    wv_lane_field room; /* Bytes that are both captured and in the packet. */

    /* From its pool. */
    wv_lane_field pool;        /* The offset of the record. */
    wv_lane_field flow;        /* Its struct wv_permutation. */
    struct wide_field network; /* As it will leave. */
    wv_lane_field edges; /* IPv4: host bits that must not be all equal. */
    wv_lane_field kept_ports;
    wv_lane_field exempt_map;
    wv_lane_field unlinking;  /* The offset of its struct wv_unlinking. */
    wv_lane_field unlink_key; /* That record's key << 32 | its fields. */
    wv_lane_field shuffle;
    wv_lane_field cell; /* Where its subscriber is counted. */

    /* The subscriber's end: as it came, then as it will leave. */
    struct wide_field host;
    wv_lane_field port;

    wv_lane_field clock;      /* TCP's timestamp, and then its new value. */
    wv_lane_field clock_mask; /* A pin's. */
    struct wide_field secret;

    struct wv_worker *worker;
    uint32_t inbound;
    uint64_t active; /* The packets that this path is still translating. */
    uint64_t ipv6, tcp, by_site, not_pool, exempt, unlinked, has_clock;
    uint64_t in_site_pool, with_exempt_map, with_old_pin;
};

/* Four words of each packet's pool, from word `at` on. */
SIMD struct rows
pool_rows(const struct state *state, size_t first, size_t at)
{
    return rows_of(state->worker->bank + at, state->pool + first);
}

/* One word of each packet's struct wv_pool_tail. */
SIMD vector
pool_tail(const struct state *state, size_t first, size_t at)
{
    return LOW_WORD(pool_rows(state, first, WV_POOL_WORDS + at).first);
}

SIMD vector
remote_port(const struct state *state, size_t first)
{
    return AT(state->ports) & 0xffff;
}

SIMD vector
ip_header_size(condition ipv6)
{
    return choose(ipv6, all(WV_IPV6_SIZE), all(WV_IPV4_SIZE));
}

/* Where the 16 bytes start that end with the source address, or with the
 * destination. */
SIMD vector
address_row_at(condition ipv6, uint32_t end)
{
    return choose(ipv6, all(WV_IPV6_SOURCE + 16 * (uint64_t)end),
                  all(4 * (uint64_t)end));
}

SIMD struct wide
address_in(struct wide row, condition ipv6)
{
    return (struct wide){choose(ipv6, row.low, LOW_WORD(row.low)),
                         only(ipv6, row.high)};
}

SIMD struct wide
own_address(const struct state *state, size_t first)
{
    return address_in(WIDE_AT(state->own), is_in(state->ipv6, first));
}

SIMD struct wide
new_address(const struct state *state, size_t first)
{
    return (struct wide){AT(state->network.low) | AT(state->host.low),
                         AT(state->network.high) | AT(state->host.high)};
}

SIMD struct wide
remote_address(const struct state *state, size_t first)
{
    struct rows row = wire_rows_at(state->remote_at + first);

    return address_in((struct wide){row.second, row.first},
                      is_in(state->ipv6, first));
}

#endif
