/* SPDX-License-Identifier: Apache-2.0 */
#include "burst.h"

#include <string.h>

#include "lispp/pool_counters.h"

_Static_assert(WV_BURST_SIZE <= 64, "a set of tasks is a 64-bit mask");

WV_INLINE bool
wv_is_configured(struct wv_burst *burst)
{
    return wv_bank_word(burst->worker, WV_BANK_AT_OPEN);
}

WV_INLINE bool
wv_uses(struct wv_burst *burst, uint32_t feature)
{
    return (WV_DEFAULT_MODULES |
            wv_bank_word(burst->worker, WV_BANK_AT_MODULES)) &
           feature;
}

/* A CPU reads and edits the frame itself, and has no copy of the headers. */
#define wv_is_readable(burst) true
#define wv_write_back(burst) ((void)0)

/* A job's pool and its reason, to compare at once. */
_Static_assert(offsetof(struct wv_job, reason) ==
                   offsetof(struct wv_job, pool) + 4,
               "the two are a pair");
#define POOL_AND_REASON(task) (*(const wv_word_pair *)&(task)->job.pool)

/* What a run of tasks has in common, besides its reason and direction. */
enum run { IN_NO_POOL, IN_ANY_POOLS, IN_ONE_POOL };

/* Most bursts have one reason throughout. So this counts the tasks that are
 * like the first, summing in registers. It returns the next. */
WV_INLINE const struct wv_task *
count_run(const struct wv_burst *burst, struct wv_pool_counters pools,
          const struct wv_task *first, uint32_t inbound, enum run run)
{
    const struct wv_task *task = first, *end = burst->tasks + burst->count;
    uint64_t usual = POOL_AND_REASON(first), packets, bytes = 0;
    uint32_t reason = first->job.reason;

    do {
        uint64_t size = task->packet.arrival_size;

        bytes += size;
        if (run == IN_ANY_POOLS)
            wv_pool_count(&pools, task->job.pool, inbound, reason, 1, size);
    } while (++task != end &&
             (run == IN_ONE_POOL ? POOL_AND_REASON(task) == usual
                                 : task->job.reason == reason));
    packets = (uint64_t)(task - first);
    wv_count_many(burst->worker, inbound, reason, packets, bytes);
    if (run == IN_ONE_POOL)
        wv_pool_count(&pools, first->job.pool, inbound, reason, packets,
                      bytes);
    return task;
}

/* Counts the start of a burst that goes one way, and returns the rest. */
WV_INLINE const struct wv_task *
count_usual(const struct wv_burst *burst, struct wv_pool_counters pools,
            uint32_t inbound, uint64_t by_pool)
{
    const struct wv_task *task = burst->tasks;
    uint32_t usual = task->job.reason;

    if (usual == WV_QUEUED)
        return task;
    if (!by_pool || usual == WV_REASON_NOT_POOL)
        return count_run(burst, pools, task, inbound, IN_NO_POOL);
    if (by_pool != wv_mask(burst->count) || !wv_hides_sender(0, usual))
        return task;
    task = count_run(burst, pools, task, inbound, IN_ONE_POOL);
    return task != burst->tasks + burst->count && task->job.reason == usual
               ? count_run(burst, pools, task, inbound, IN_ANY_POOLS)
               : task;
}

/* Its loops are short of registers if it is inlined. */
__attribute__((noinline)) static void
wv_count_burst(const struct wv_burst *burst)
{
    const struct wv_task *task = burst->tasks, *end = task + burst->count;
    struct wv_worker worker = *burst->worker;
    struct wv_pool_counters pools = wv_pool_counters_of(&worker);
    uint64_t by_pool = pools.clock ? burst->planned : 0;
    uint64_t inbound = burst->inbound;

    if (!inbound || inbound == wv_mask(burst->count))
        task = count_usual(burst, pools, inbound & 1, by_pool);
    if (task == end)
        return;
    inbound >>= task - burst->tasks;
    by_pool >>= task - burst->tasks;
    for (; task != end; task++, inbound >>= 1, by_pool >>= 1) {
        uint32_t reason = task->job.reason, size = task->packet.arrival_size;

        if (WV_UNLIKELY(reason == WV_QUEUED))
            continue;
        wv_count(&worker, inbound & 1, reason, size);
        if (by_pool & 1 && task->job.pool)
            wv_pool_count(&pools, task->job.pool, inbound & 1, reason, 1,
                          size);
    }
}

#include "pipeline.h"

void
wv_burst_run(struct wv_worker *worker, struct wv_burst *burst, unsigned count,
             unsigned port)
{
    memset(burst->egress, 0, sizeof(burst->egress));
    burst->were_split = 0;
    if (!count)
        return;
    burst->worker = worker;
    burst->count = count;
    burst->port = port;
    burst->undecided = wv_mask(count);
    burst->inbound = port == WV_INSIDE ? 0 : burst->undecided;
    burst->has_directions = !burst->guesses_direction;
    burst->offered = 0;
    burst->planned = 0;
    wv_pipeline(burst);
}
