/* SPDX-License-Identifier: Apache-2.0 */
#include "burst.h"

#include "lispp/commit.h"
#include "lispp/plan.h"

_Static_assert(offsetof(struct wv_job, lane) == 0, "a lane leads to its job");
_Static_assert(WV_BURST_SIZE <= 64, "drops are returned as bits");

WV_PER_CPU void
wv_burst_cipher(struct wv_worker *shared, struct wv_lane **lanes,
                unsigned count)
{
    struct wv_worker worker = *shared;

    while (count) {
        unsigned walking = 0;

        wv_permute_lanes(shared, lanes, count);
        for (unsigned i = 0; i < count; i++) {
            if (WV_UNLIKELY(
                    !wv_lispp_settle(&worker, (struct wv_job *)lanes[i])))
                lanes[walking++] = lanes[i];
        }
        count = walking;
    }
}

/* A pool source means outbound, and an error follows its quote. */
static uint32_t
guess_inbound(struct wv_worker *worker, struct wv_packet *packet,
              struct wv_job *job)
{
    uint32_t outbound_reason;

    job->quoted = 0;
    outbound_reason = wv_lispp_plan_wrapped(worker, packet, job, 0);
    if (job->quoted && !job->pool) {
        wv_lispp_plan_wrapped(worker, packet, job, 1);
        if (job->pool)
            return 1;
    }
    return outbound_reason == WV_REASON_NOT_POOL;
}

WV_INLINE uint64_t
run(struct wv_worker *worker, struct wv_burst *burst, unsigned count,
    enum wv_direction direction)
{
    struct wv_lane *lanes[WV_BURST_SIZE];
    unsigned translating = 0;
    uint64_t drops = 0;

    for (unsigned i = 0; i < count; i++) {
        struct wv_packet *packet = &burst->packets[i];
        struct wv_job *job = &burst->jobs[i];
        uint32_t inbound = direction == WV_EITHER_WAY
                               ? guess_inbound(worker, packet, job)
                               : direction;
        uint32_t reason = wv_lispp_plan(worker, packet, job, inbound);

        wv_count(worker, inbound, reason, packet->wire_size);
        if (reason < WV_FIRST_PASSED)
            lanes[translating++] = &job->lane;
        else if (reason >= WV_FIRST_DROPPED)
            drops |= 1ull << i;
    }
    wv_burst_cipher(worker, lanes, translating);
    for (unsigned i = 0; i < count; i++) {
        if (burst->jobs[i].reason < WV_FIRST_PASSED)
            wv_lispp_commit(&burst->packets[i], &burst->jobs[i]);
    }
    return drops;
}

WV_PER_CPU uint64_t
wv_burst_run(struct wv_worker *worker, struct wv_burst *burst, unsigned count,
             enum wv_direction direction)
{
    uint64_t drops = ~0ull;

    /* A copy for each direction turns the header offsets into constants. */
    if (WV_UNLIKELY(!wv_bank_enter(worker))) {
        for (unsigned i = 0; i < count; i++)
            wv_count(worker, direction == WV_INBOUND,
                     WV_REASON_NO_CONFIGURATION, burst->packets[i].wire_size);
    } else if (direction == WV_OUTBOUND) {
        drops = run(worker, burst, count, WV_OUTBOUND);
    } else if (direction == WV_INBOUND) {
        drops = run(worker, burst, count, WV_INBOUND);
    } else {
        drops = run(worker, burst, count, WV_EITHER_WAY);
    }
    wv_bank_count_out(worker);
    return drops;
}
