/* SPDX-License-Identifier: Apache-2.0
 *
 * Finds each packet's pool, and splits its address into network and host bits.
 */
#ifndef WV_VECTOR_POOLS_H
#define WV_VECTOR_POOLS_H

#include "state.h"

SIMD condition
is_branch(vector node)
{
    return LESS((1u << WV_NODE_WIDTH_SHIFT) - 1, node);
}

/* wv_trie_candidate() for the pools. The whole burst descends one level at a
 * time, so that its loads overlap and only the last level is mispredicted. */
SIMD void
find_pool_candidates(struct state *state, uint64_t set)
{
    const uint32_t *bank = state->worker->bank;
    vector roots[] = {all(bank[WV_BANK_AT_POOLS]),
                      all(bank[WV_BANK_AT_POOLS + 1])};
    wv_lane_field children;
    vector any = {0};

    EACH_VECTOR(set)
    any |= AT(state->pool) =
        choose(is_in(state->ipv6, first), roots[1], roots[0]);
    while (set_of(is_branch(any), 0)) {
        EACH_VECTOR(set)
        {
            vector node = AT(state->pool);

            /* An IPv4 trie reads only the low word of the row. */
            AT(children) =
                WV_NODE_BASE(node) +
                (shift_wide(WIDE_AT(state->own),
                            32 * WV_NODE_WORD(node) + WV_NODE_SHIFT(node)) &
                 ((all(1) << WV_NODE_WIDTH(node)) - 1));
        }
        look_up(bank, children, set);
        any = all(0);
        EACH_VECTOR(set)
        any |= AT(state->pool) =
            choose(is_branch(AT(state->pool)), AT(children), AT(state->pool));
    }
}

/* Returns the packets whose address is in the pool that the trie found. */
SIMD uint64_t
match_pools(struct state *state, size_t first)
{
    struct wide address = own_address(state, first);
    struct rows network = pool_rows(state, first, WV_PREFIX_AT_NETWORK);
    struct rows mask = pool_rows(state, first, WV_PREFIX_AT_MASK);
    struct wide host = {address.low ^ network.first,
                        address.high ^ network.second};

    AT(state->host.low) = host.low;
    AT(state->host.high) = host.high;
    AT(state->network.low) = network.first;
    AT(state->network.high) = network.second;
    AT(state->edges) = ~mask.first;
    return set_of(
        is_set(AT(state->pool)) &
            EQUAL((host.low & mask.first) | (host.high & mask.second), 0),
        first);
}

/* Returns the packets of `set` that are in a pool. */
SIMD uint64_t
find_pools(struct state *state, uint64_t set)
{
    uint64_t matching = 0;

    find_pool_candidates(state, set);
    EACH_VECTOR(set)
    matching |= match_pools(state, first);
    return matching & set;
}

#endif
