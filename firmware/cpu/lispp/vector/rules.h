/* SPDX-License-Identifier: Apache-2.0
 *
 * Finds the packets whose rule is certainly per-flow, per-site or exempt. Any
 * doubt leaves a packet to Micro-C. */
#ifndef WV_VECTOR_RULES_H
#define WV_VECTOR_RULES_H

#include "allowed.h"

_Static_assert(WV_POOL_AT_EXEMPTIONS == WV_POOL_AT_MAPPING + 1 &&
                   WV_POOL_AT_KEPT_PORTS == WV_POOL_AT_MAPPING + 2 &&
                   WV_POOL_AT_REMOTE_PORTS == WV_POOL_AT_MAPPING + 3 &&
                   WV_POOL_AT_UNLINKING == WV_POOL_AT_REMOTES + 1 &&
                   WV_POOL_WORDS + WV_POOL_TAIL_AT_EXEMPT_MAP ==
                       WV_POOL_AT_REMOTES + 2,
               "load_pools() reads these by their place");

#define CROSSES (WV_POOL_FLAG_IS_INSIDE | WV_POOL_FLAG_IS_OUTSIDE)

/* What only the choice of a rule needs from a pool. */
struct rules {
    wv_lane_field flags; /* Its `exemptions` << 32 | its `mapping`. */
    wv_lane_field remotes;
    /* Places in the tables of ports, and then the words that are there. */
    wv_lane_field kept_word, remote_word;
};

SIMD void
load_pools(struct state *state, struct rules *rules, uint64_t set,
           size_t first)
{
    condition in_pool = is_in(set, first);
    struct rows mapping = pool_rows(state, first, WV_POOL_AT_MAPPING);
    struct rows options = pool_rows(state, first, WV_POOL_AT_REMOTES);
    vector flags = only(in_pool, mapping.first);
    vector tables = only(in_pool, mapping.second);
    vector lists = only(in_pool, options.first);

    AT(state->flow) = pool_rows(state, first, WV_POOL_AT_FLOW).first;
    AT(state->port) = AT(state->ports) >> 16;
    AT(state->edges) &= choose(has_any(flags, WV_POOL_FLAG_USES_0_AND_255),
                               all(0xffffffff), all(0xff));
    AT(state->kept_ports) = LOW_WORD(tables);
    AT(state->exempt_map) = options.second;
    AT(state->unlinking) = lists >> 32;
    AT(rules->kept_word) = kept_word_at(state, first, AT(state->port));
    AT(rules->remote_word) =
        (tables >> 32) + WV_REMOTE_PORT_AT(remote_port(state, first));
    AT(rules->flags) = flags;
    AT(rules->remotes) = LOW_WORD(lists);
    state->with_exempt_map |=
        set_of(is_set(flags >> 32) & is_set(options.second), first);
}

/* Returns the packets that are not per-flow or per-site, or may not be, for a
 * reason other than the exempt map and the lists of remote addresses. */
SIMD uint64_t
find_unusual(const struct state *state, const struct rules *rules,
             size_t first, uint32_t inbound)
{
    vector flags = AT(rules->flags), mapping = WV_POOL_MAPPING(flags);
    vector doubts =
        only(~EQUAL(mapping, WV_MAPPING_PER_SITE),
             mapping ^ WV_MAPPING_PER_FLOW) |
        (WV_PARAMS_ENGINE(AT(state->flow)) ^ WV_ENGINE_VECTOR) |
        (flags &
         (inbound ? WV_POOL_FLAG_IS_INSIDE : WV_POOL_FLAG_IS_OUTSIDE)) |
        only(~is_in(state->with_exempt_map, first), flags >> 32) |
        WV_REMOTE_PORT_IN(AT(rules->remote_word), remote_port(state, first));

    return set_of(is_set(doubts) |
                      is_kept(state, first, AT(rules->kept_word)) |
                      is_reserved(state, first),
                  first);
}

/* Leaves to Micro-C the packets whose remote address is on a pool's list. */
TARGET static void
leave_listed_remotes(struct state *state, const struct rules *rules)
{
    EACH_VECTOR(state->active)
    {
        struct wide remotes = remote_address(state, first);

        EACH_LANE(state->active & set_of(is_set(AT(rules->remotes)), first))
        {
            struct wv_endpoint remote;

            wv_set_pair(remote.word, remotes.low[lane - first]);
            wv_set_pair(remote.word + 2, remotes.high[lane - first]);
            remote.word[WV_ENDPOINT_PORT] = state->ports[lane] & 0xffff;
            if (wv_remotes_find(state->worker, (uint32_t)rules->remotes[lane],
                                &remote, state->ipv6 >> lane & 1,
                                state->tcp >> lane & 1 ? WV_PROTOCOL_TCP
                                                       : WV_PROTOCOL_UDP))
                state->active ^= 1ull << lane;
        }
    }
}

/* The packets of pools that have `outside` leave with the other prefix. */
TARGET static void
cross(struct state *state, const struct rules *rules)
{
    uint64_t crossing = 0;
    wv_lane_field records;

    EACH_VECTOR(state->active)
    {
        condition crosses = has_any(AT(rules->flags), CROSSES);

        crossing |= set_of(crosses, first);
        AT(records) =
            only(crosses, pool_tail(state, first, WV_POOL_TAIL_AT_CROSSING));
    }
    EACH_VECTOR(crossing)
    {
        struct rows difference = rows_of(state->worker->bank, records + first);

        AT(state->network.low) ^=
            only(is_in(crossing, first), difference.first);
        AT(state->network.high) ^=
            only(is_in(crossing, first), difference.second);
    }
    /* As in wv_pool_allows(). */
    state->with_exempt_map &= ~crossing;
}

SIMD void
choose_rules(struct state *state, uint64_t in_pool, uint32_t inbound)
{
    uint64_t unusual = 0, unlinked = 0, in_site_pool = 0, to_site_port = 0;
    vector any_flags = {0}, any_remotes = {0};
    struct exempt exempt;
    struct rules rules;

    EACH_VECTOR(in_pool)
    load_pools(state, &rules, in_pool, first);
    look_up(state->worker->slots, rules.kept_word, in_pool);
    look_up(state->worker->slots, rules.remote_word, in_pool);
    exempt = find_exempt(state, in_pool);
    EACH_VECTOR(in_pool)
    {
        any_flags |= AT(rules.flags);
        any_remotes |= AT(rules.remotes);
        unusual |= find_unusual(state, &rules, first, inbound);
        unlinked |= set_of(is_set(AT(state->unlinking)), first);
        in_site_pool |= set_of(
            EQUAL(WV_POOL_MAPPING(AT(rules.flags)), WV_MAPPING_PER_SITE),
            first);
    }
    state->exempt = exempt.all;
    state->active = in_pool & ~(unusual | exempt.all | exempt.some);
    if (set_of(is_set(any_remotes), 0))
        leave_listed_remotes(state, &rules);
    if (set_of(has_any(any_flags, CROSSES), 0))
        cross(state, &rules);
    state->unlinked = state->active & unlinked;
    state->in_site_pool = state->active & in_site_pool;
    EACH_VECTOR(state->in_site_pool)
    to_site_port |=
        set_of(EQUAL(remote_port(state, first), WV_SITE_UDP_PORT), first);
    state->by_site = state->in_site_pool & (state->tcp | to_site_port);
}

#endif
