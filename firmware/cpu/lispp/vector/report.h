/* SPDX-License-Identifier: Apache-2.0
 *
 * Gives each finished packet's job what the burst's counting reads. */
#ifndef WV_VECTOR_REPORT_H
#define WV_VECTOR_REPORT_H

#include "state.h"

SIMD void
report(const struct state *state, struct wv_task *tasks, uint64_t set,
       size_t first)
{
    vector reason = choose(is_in(state->by_site, first),
                           all(WV_REASON_PER_SITE), all(WV_REASON_PER_FLOW));
    uint32_t lanes = set >> first & ((1u << LANES) - 1);
    union spilled verdicts;

    reason = choose(is_in(state->with_old_pin, first), all(WV_REASON_PINNED),
                    reason);
    reason =
        choose(is_in(state->exempt, first), all(WV_REASON_EXEMPT), reason);
    spill(&verdicts, choose(is_in(state->not_pool, first),
                            all((uint64_t)WV_REASON_NOT_POOL << 32),
                            AT(state->pool) | reason << 32));
#pragma GCC unroll 8
    for (size_t i = 0; i < LANES; i++) {
        /* The job's reason follows its pool. */
        if (WV_LIKELY(lanes >> i & 1))
            *(wv_word_pair *)&tasks[first + i].job.pool = verdicts.numbers[i];
    }
}

#endif
