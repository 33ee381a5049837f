/* SPDX-License-Identifier: Apache-2.0
 *
 * Gives each finished packet's job what the burst's counting reads. */
#ifndef WV_VECTOR_REPORT_H
#define WV_VECTOR_REPORT_H

#include "state.h"

SIMD void
give_reason(const struct state *state, struct wv_task *tasks, uint64_t set,
            uint64_t reason)
{
    EACH_LANE(set)
    {
        uint64_t pool = reason == WV_REASON_NOT_POOL ? 0 : state->pool[lane];

        /* The job's reason follows its pool, so one store writes both. */
        *(wv_word_pair *)&tasks[lane].job.pool = pool | reason << 32;
    }
}

SIMD void
report(const struct state *state, struct wv_task *tasks)
{
    uint64_t by_rule = state->active & ~state->with_old_pin;

    give_reason(state, tasks, by_rule & ~state->by_site, WV_REASON_PER_FLOW);
    give_reason(state, tasks, by_rule & state->by_site, WV_REASON_PER_SITE);
    give_reason(state, tasks, state->active & ~by_rule, WV_REASON_PINNED);
    give_reason(state, tasks, state->exempt, WV_REASON_EXEMPT);
    give_reason(state, tasks, state->not_pool, WV_REASON_NOT_POOL);
}

#endif
