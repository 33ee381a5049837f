/* SPDX-License-Identifier: Apache-2.0
 *
 * The tests of an endpoint that a pool makes both before the cipher and after
 * it: kept ports, reserved addresses, and the exempt map. */
#ifndef WV_VECTOR_ALLOWED_H
#define WV_VECTOR_ALLOWED_H

#include "lispp/mapping.h"
#include "state.h"

/* Where the kept ports' table has this port's bit. */
SIMD vector
kept_word_at(const struct state *state, size_t first, vector port)
{
    return AT(state->kept_ports) + WV_KEPT_PORT_AT(port);
}

SIMD condition
is_kept(const struct state *state, size_t first, vector word)
{
    return has_any(WV_KEPT_PORT_IN(word, AT(state->port)), 1);
}

/* wv_pool_reserves(). */
SIMD condition
is_reserved(const struct state *state, size_t first)
{
    struct wide host = WIDE_AT(state->host);

    return EQUAL(choose(is_in(state->ipv6, first), host.low | host.high,
                        (host.low + 1) & AT(state->edges) & ~1ull),
                 0);
}

/* The packets whose addresses are WV_EXEMPT_ALL, and WV_EXEMPT_SOME. */
struct exempt {
    uint64_t all, some;
};

/* The host bits of `set` must lie within their pools. */
SIMD struct exempt
find_exempt(const struct state *state, uint64_t set)
{
    struct exempt found = {0};
    wv_lane_field words, shifts;

    set &= state->with_exempt_map;
    EACH_VECTOR(set)
    {
        vector map = AT(state->exempt_map);
        vector entry = shift_wide(WIDE_AT(state->host), map >> 32);

        AT(words) = only(is_in(set, first), LOW_WORD(map) + (entry >> 4));
        AT(shifts) = 2 * (entry & 15);
    }
    look_up(state->worker->slots, words, set);
    EACH_VECTOR(set)
    {
        vector class = AT(words) >> AT(shifts) & 3;

        found.all |= set_of(EQUAL(class, WV_EXEMPT_ALL), first);
        found.some |= set_of(EQUAL(class, WV_EXEMPT_SOME), first);
    }
    return (struct exempt){found.all & set, found.some & set};
}

#endif
