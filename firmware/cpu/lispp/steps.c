/* SPDX-License-Identifier: Apache-2.0
 *
 * LISPP on a burst: the choice of path, and the general one. */
#include "lispp/steps.h"

#include "lispp/commit.h"
#include "lispp/plan.h"
#include "lispp/pool_counters.h"

_Static_assert(offsetof(struct wv_job, block) == 0, "a block starts its job");

/* A packet from a pool's address is outbound. An ICMP error is judged by its
 * quote. */
static uint32_t
guess_inbound(struct wv_worker *worker, struct wv_packet *packet,
              struct wv_job *job)
{
    uint32_t outbound_reason;

    outbound_reason = wv_lispp_plan_general(worker, packet, job, 0);
    if (job->form == WV_FORM_QUOTED && !job->pool) {
        wv_lispp_plan_general(worker, packet, job, 1);
        if (job->pool)
            return 1;
    }
    return outbound_reason == WV_REASON_NOT_POOL;
}

uint32_t
wv_burst_plan_one(struct wv_worker *worker, struct wv_task *task,
                  enum wv_direction direction)
{
    task->inbound = direction == WV_EITHER_WAY
                        ? guess_inbound(worker, &task->packet, &task->job)
                        : direction;
    return wv_lispp_plan_general(worker, &task->packet, &task->job,
                                 task->inbound);
}

static void
cipher_and_finish(struct wv_worker *worker, struct wv_block **blocks,
                  size_t count)
{
    while (count) {
        size_t walking = 0;

        wv_permute_blocks(worker, blocks, (unsigned)count);
        for (size_t i = 0; i < count; i++) {
            struct wv_task *task = (struct wv_task *)blocks[i];

            if (!wv_lispp_finish(worker, &task->packet, &task->job,
                                 task->inbound))
                blocks[walking++] = blocks[i];
        }
        count = walking;
    }
}

/* Returns the later fragments from senders that the pending queue refuses. It
 * prefetches their tags in the fragment cache, so that in a flood the misses
 * overlap. */
WV_INLINE uint64_t
from_flooders(struct wv_worker *worker, struct wv_burst *burst,
              uint64_t chosen, uint32_t inbound)
{
    uint64_t found = 0;

    for (; chosen; chosen &= chosen - 1) {
        struct wv_task *task = wv_first_task(burst->tasks, chosen);
        struct wv_job *job = &task->job;

        if (wv_orphan_begin(worker, &task->packet, job, inbound)) {
            __builtin_prefetch(
                &worker->fragments[wv_fragment_tags(job->fragment_tag)]);
            found |= (uint64_t)wv_pending_is_flooded_by(
                         burst->pending, wv_burst_sender(job, inbound),
                         task->packet.milliseconds)
                     << __builtin_ctzll(chosen);
        }
    }
    return found;
}

/* The general path takes any packets, in their order. Returns those not to
 * send. */
WV_PER_CPU static uint64_t
run_general(struct wv_worker *worker, struct wv_burst *burst, uint64_t chosen,
            enum wv_direction direction)
{
    struct wv_block *blocks[WV_BURST_SIZE];
    size_t translating = 0;
    uint64_t drops = 0;
    uint64_t flooding = 0;

    if (burst->pending && !wv_pending_is_empty(burst->pending) &&
        direction != WV_EITHER_WAY)
        flooding = direction == WV_INBOUND
                       ? from_flooders(worker, burst, chosen, 1)
                       : from_flooders(worker, burst, chosen, 0);
    for (; chosen; chosen &= chosen - 1) {
        struct wv_task *task = wv_first_task(burst->tasks, chosen);
        uint64_t bit = chosen & -chosen;
        uint32_t reason;

        if (flooding & bit &&
            wv_orphan_judge(worker, &task->job) == WV_REASON_FRAGMENT_MISS) {
            task->job.reason = WV_REASON_FRAGMENT_MISS;
            drops |= bit;
            continue;
        }
        task->inbound = direction;
        if (direction == WV_EITHER_WAY) {
            task->inbound = guess_inbound(worker, &task->packet, &task->job);
            burst->inbound |= task->inbound ? bit : 0;
        }
        reason =
            wv_lispp_plan(worker, &task->packet, &task->job, task->inbound);
        wv_queue_if_orphan(worker, burst->pending, task, task->inbound);
        if (WV_IS_TRANSLATED(reason))
            blocks[translating++] = &task->job.block;
        else if (WV_IS_DROPPED(reason))
            drops |= bit;
    }
    cipher_and_finish(worker, blocks, translating);
    return drops;
}

/* Of the packets that Micro-C has taken, these are outbound. */
static void
mark_senders(struct wv_burst *burst, uint64_t chosen)
{
    struct wv_pool_counters pools = wv_pool_counters_of(burst->worker);

    for (; pools.clock && chosen; chosen &= chosen - 1) {
        const struct wv_job *job = &wv_first_task(burst->tasks, chosen)->job;

        if (job->pool && wv_hides_sender(0, job->reason))
            wv_pool_mark(&pools, job->pool, job->sender);
    }
}

static uint64_t
run(struct wv_worker *worker, struct wv_burst *burst, uint64_t chosen,
    enum wv_direction direction)
{
    uint64_t drops;

    chosen &= ~wv_vector_path(burst, chosen, direction).done;
    if (!chosen)
        return 0;
    drops = wv_pin_mode(worker)
                ? wv_run_with_pins(burst, chosen, direction)
                : run_general(worker, burst, chosen, direction);
    mark_senders(burst, chosen & ~drops & ~burst->inbound);
    return drops;
}

/* For a capture of both directions, which has no pins. As in guess_inbound(),
 * a packet from no pool is inbound. */
static uint64_t
run_either_way(struct wv_worker *worker, struct wv_burst *burst,
               uint64_t chosen)
{
    struct wv_vector_result out = wv_vector_path(burst, chosen, WV_OUTBOUND);
    struct wv_vector_result in =
        wv_vector_path(burst, out.not_pool, WV_INBOUND);
    uint64_t drops;

    burst->inbound |= in.done;
    chosen &= ~((out.done & ~out.not_pool) | in.done);
    drops = run_general(worker, burst, chosen, WV_EITHER_WAY);
    mark_senders(burst, chosen & ~drops & ~burst->inbound);
    return drops;
}

void
wv_lispp_translate(struct wv_burst *burst)
{
    struct wv_worker *worker = burst->worker;
    uint64_t chosen = burst->undecided, drops;

    if (burst->has_directions) {
        drops = run(worker, burst, chosen & ~burst->inbound, WV_OUTBOUND);
        drops |= run(worker, burst, chosen & burst->inbound, WV_INBOUND);
    } else {
        drops = run_either_way(worker, burst, chosen);
    }
    burst->egress[WV_INSIDE] |= chosen & ~drops & burst->inbound;
    burst->egress[WV_OUTSIDE] |= chosen & ~drops & ~burst->inbound;
    burst->planned = chosen;
    burst->undecided = 0;
}
