/* SPDX-License-Identifier: Apache-2.0
 *
 * LISPP's vector path, for plain TCP and UDP under the per-flow and per-site
 * rules. avx2.c and avx512.c each compile it. Any step may leave a packet to
 * Micro-C, since none is changed before the last. */
#include "cipher.h"
#include "commit.h"
#include "parse.h"
#include "pins.h"
#include "pools.h"
#include "report.h"
#include "rules.h"
#include "subscribers.h"

SIMD struct wv_vector_result
run(struct wv_burst *burst, uint64_t chosen, uint32_t inbound)
{
    struct state state;
    uint64_t plain, in_pool, early;
    uint32_t clock = inbound ? 0 : wv_pool_counters_of(burst->worker).clock;

#ifdef __SANITIZE_THREAD__
    /* TSan cannot see that a vector's loads from the table are ordered. */
    if (wv_pin_mode(burst->worker))
        return (struct wv_vector_result){0};
#endif
    state.worker = burst->worker;
    state.inbound = inbound;
    state.ipv6 = state.tcp = state.with_exempt_map = state.with_old_pin = 0;
    plain = parse(&state, burst->tasks, chosen, inbound);
    in_pool = find_pools(&state, plain);
    state.not_pool = plain & ~in_pool;
    choose_rules(&state, in_pool, inbound);
    EACH_VECTOR(clock ? state.active : 0)
    find_cells(&state, first);
    find_clocks(&state);
    /* The sooner a secret is made, the better its prefetch works. */
    early = inbound ? 0 : state.unlinked & ~state.in_site_pool;
    make_secrets(&state, early);
    prefetch_ids(&state, early);
    if (wv_pin_mode(state.worker)) {
        struct pins pins;
        uint64_t unpinned = recall_pins(&state, &pins);

        encipher(&state, unpinned);
        check_results(&state, &pins, unpinned & state.active);
    } else {
        encipher(&state, state.active);
    }
    make_secrets(&state, state.unlinked & state.active & ~early);
    commit(&state, inbound);
    if (clock)
        mark_cells(&state, clock);
    report(&state, burst->tasks);
    return (struct wv_vector_result){
        state.active | state.exempt | state.not_pool, state.not_pool};
}

TARGET struct wv_vector_result
PATH_NAME(struct wv_burst *burst, uint64_t chosen, uint32_t inbound) {
    return inbound ? run(burst, chosen, 1) : run(burst, chosen, 0);
}
