/* SPDX-License-Identifier: Apache-2.0
 *
 * Finds each packet's pool, and the packets whose rule is certainly per-flow,
 * per-site, exempt or not-pool. Any doubt leaves a packet to Micro-C. */
#ifndef WV_VECTOR_RULES_H
#define WV_VECTOR_RULES_H

#include "lispp/mapping.h"
#include "state.h"

#define WORDS_AT(record, field) (4 * (ptrdiff_t)WV_##record##_AT_##field)

_Static_assert(WV_POOL_AT_EXEMPTIONS == WV_POOL_AT_MAPPING + 1 &&
                   WV_POOL_AT_KEPT_PORTS == WV_POOL_AT_MAPPING + 2 &&
                   WV_POOL_AT_REMOTE_PORTS == WV_POOL_AT_MAPPING + 3 &&
                   WV_POOL_AT_UNLINKING == WV_POOL_AT_REMOTES + 1 &&
                   WV_POOL_WORDS + WV_POOL_TAIL_AT_EXEMPT_MAP ==
                       WV_POOL_AT_REMOTES + 2,
               "choose_rules() reads these by their place");

SIMD vector
is_branch(vector node)
{
    return LESS(all((1u << WV_NODE_WIDTH_SHIFT) - 1), node);
}

/* wv_trie_candidate() for the pools. The whole burst descends one level at a
 * time, so that its loads overlap and only the last level is mispredicted. */
SIMD void
find_pool_candidates(struct state *state, uint64_t set)
{
    const uint32_t *bank = state->worker->bank;
    vector roots[] = {all(bank[WV_BANK_AT_POOLS]),
                      all(bank[WV_BANK_AT_POOLS + 1])};
    vector any = {0};

    EACH_VECTOR(set)
    any |= AT(state->pool) =
        choose(is_in(state->ipv6, first), roots[1], roots[0]);
    while (set_of(is_branch(any), 0)) {
        any = all(0);
        EACH_VECTOR(set)
        {
            vector node = AT(state->pool);
            /* An IPv4 trie reads only the low word of the row. */
            vector child =
                shift_wide(WIDE_AT(state->own),
                           32 * WV_NODE_WORD(node) + WV_NODE_SHIFT(node)) &
                ((all(1) << WV_NODE_WIDTH(node)) - 1);

            any |= AT(state->pool) =
                choose(is_branch(node),
                       load_words(bank, WV_NODE_BASE(node) + child), node);
        }
    }
}

SIMD vector
is_kept(const struct state *state, size_t first, vector port)
{
    vector words = load_words(state->worker->slots,
                              AT(state->kept_ports) + WV_KEPT_PORT_AT(port));

    return -WV_KEPT_PORT_IN(words, port);
}

/* wv_pool_reserves(). */
SIMD vector
is_reserved(const struct state *state, size_t first, struct wide host)
{
    return choose(is_in(state->ipv6, first), EQUAL(host.low | host.high, 0),
                  LESS((host.low + 1) & AT(state->edges), all(2)));
}

/* Returns a WV_EXEMPT for each of the `wanted` packets, and 0 for the rest. */
SIMD vector
exempt_class(const struct state *state, size_t first, struct wide host,
             vector wanted)
{
    vector map = AT(state->exempt_map), entry, words;

    wanted &= ~EQUAL(map, 0);
    if (!set_of(wanted, 0))
        return wanted;
    entry = shift_wide(host, map >> 32);
    words = load_words(state->worker->slots,
                       (LOW_WORD(map) + (entry >> 4)) & wanted);
    return words >> 2 * (entry & 15) & 3 & wanted;
}

/* Of packets whose pools list remote addresses, those that no list has. */
TARGET static uint64_t
with_ordinary_remotes(const struct state *state, uint64_t set, size_t first)
{
    struct wide remotes = remote_address(state, first);
    uint64_t ordinary = 0;

    EACH_LANE(set)
    {
        struct wv_endpoint remote;

        wv_set_pair(remote.word, remotes.low[lane - first]);
        wv_set_pair(remote.word + 2, remotes.high[lane - first]);
        remote.word[WV_ENDPOINT_PORT] = state->ports[lane] & 0xffff;
        ordinary |=
            (uint64_t)!wv_remotes_find(
                state->worker,
                wv_pool_at(state->worker, (uint32_t)state->pool[lane])
                    ->remotes,
                &remote, state->ipv6 >> lane & 1,
                state->tcp >> lane & 1 ? WV_PROTOCOL_TCP : WV_PROTOCOL_UDP)
            << lane;
    }
    return ordinary;
}

/* Two words of each packet's struct wv_pool_tail, and the two after them. */
SIMD struct rows
pool_tails(const struct state *state, size_t first, size_t at)
{
    return rows_at(bank_pointers(state, AT(state->pool) + WV_POOL_WORDS + at));
}

SIMD void
choose_rules(struct state *state, uint64_t plain_set, size_t first,
             uint32_t inbound)
{
    vector plain = is_in(plain_set, first);
    struct wide address = own_address(state, first), host;
    vector pool = AT(state->pool);
    vector port = AT(state->ports) >> 16,
           remote_port = AT(state->ports) & 0xffff;
    vector in_pool, flags, by_site, exempts, exempt, classes, usual;
    struct rows network, mask, rules, options;
    union spilled pools;
    uint64_t listing, crossing;

    spill(&pools, bank_pointers(state, pool));
    network = load_rows(&pools, 0);
    mask = load_rows(&pools, WORDS_AT(PREFIX, MASK));
    in_pool = plain & ~EQUAL(pool, 0) &
              EQUAL(((address.low & mask.first) ^ network.first) |
                        ((address.high & mask.second) ^ network.second),
                    0);
    state->not_pool |= set_of(plain & ~in_pool, first);
    if (!set_of(in_pool, 0))
        return;
    rules = load_rows(&pools, WORDS_AT(POOL, MAPPING));
    options = load_rows(&pools, WORDS_AT(POOL, REMOTES));
    flags = rules.first;
    host = (struct wide){address.low ^ network.first,
                         address.high ^ network.second};
    AT(state->flow) = load_rows(&pools, WORDS_AT(POOL, FLOW)).first;
    AT(state->host.low) = host.low;
    AT(state->host.high) = host.high;
    AT(state->port) = port;
    AT(state->edges) =
        ~mask.first & choose(has_any(flags, WV_POOL_FLAG_USES_0_AND_255),
                             all(0xffffffff), all(0xff));
    AT(state->kept_ports) = LOW_WORD(rules.second) & in_pool;
    exempts = ~EQUAL(rules.first >> 32, 0);
    AT(state->exempt_map) = options.second & exempts;
    AT(state->unlinking) = options.first >> 32 & in_pool;

    exempt = exempt_class(state, first, host, in_pool);
    state->exempt |= set_of(EQUAL(exempt, WV_EXEMPT_ALL), first);
    classes =
        load_words(state->worker->slots, (rules.second >> 32 & in_pool) +
                                             WV_REMOTE_PORT_AT(remote_port));
    by_site = EQUAL(WV_POOL_MAPPING(flags), WV_MAPPING_PER_SITE);
    usual = in_pool &
            (by_site | EQUAL(WV_POOL_MAPPING(flags), WV_MAPPING_PER_FLOW)) &
            EQUAL(exempt | WV_REMOTE_PORT_IN(classes, remote_port) |
                      (flags & (inbound ? WV_POOL_FLAG_IS_INSIDE
                                        : WV_POOL_FLAG_IS_OUTSIDE)) |
                      (WV_PARAMS_ENGINE(AT(state->flow)) ^ WV_ENGINE_VECTOR),
                  0) &
            ~(exempts & EQUAL(options.second, 0)) &
            ~is_kept(state, first, port) & ~is_reserved(state, first, host);
    state->in_site_pool |= set_of(by_site, first);
    by_site &= is_in(state->tcp, first) | EQUAL(remote_port, WV_SITE_UDP_PORT);
    state->active |= set_of(usual, first);
    state->by_site |= set_of(by_site, first);
    state->unlinked |= set_of(usual & ~EQUAL(AT(state->unlinking), 0), first);

    listing = set_of(usual & has_any(options.first, 0xffffffff), first);
    if (listing)
        state->active ^=
            listing ^ with_ordinary_remotes(state, listing, first);
    crossing = set_of(usual & has_any(flags, WV_POOL_FLAG_IS_INSIDE |
                                                 WV_POOL_FLAG_IS_OUTSIDE),
                      first);
    if (crossing) {
        vector crosses = is_in(crossing, first);
        vector at =
            LOW_WORD(pool_tails(state, first, WV_POOL_TAIL_AT_CROSSING).first);
        struct rows difference = rows_at(bank_pointers(state, at & crosses));

        network.first ^= difference.first & crosses;
        network.second ^= difference.second & crosses;
        /* As in wv_pool_allows(). */
        AT(state->exempt_map) &= ~crosses;
    }
    AT(state->network.low) = network.first;
    AT(state->network.high) = network.second;
}

#endif
