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

/* What a run of tasks has in common, besides its reason and direction. In a
 * pool they are translated, and outbound also hidden. */
enum run { IN_NO_POOL, IN_ANY_POOLS, IN_ONE_POOL, IN_ONE_HASHED_POOL };

/* Most bursts have one reason throughout. So this counts the tasks that are
 * like the first, summing in registers. It returns the next. */
WV_INLINE const struct wv_task *
count_run(const struct wv_burst *burst, struct wv_pool_counters pools,
          const struct wv_task *first, uint32_t inbound, enum run run)
{
    const struct wv_task *task = first, *end = burst->tasks + burst->count;
    struct wv_pool_counting own;
    uint64_t usual = POOL_AND_REASON(first), packets, bytes = 0;
    uint32_t reason = first->job.reason;

    if (run >= IN_ONE_POOL) {
        own = *wv_pool_counting(&pools, first->job.pool);
        pools.cells += own.cells;
        own.cells = 0;
        __asm__(
            ""
            : "+r"(pools.cells)); /* Or GCC redoes that sum for each packet. */
        own.hashed_words = run == IN_ONE_HASHED_POOL; /* Now a constant. */
    }
    do {
        const struct wv_pool_counting *counting = &own;
        uint64_t size = task->packet.arrival_size;

        bytes += size;
        if (run == IN_ANY_POOLS) {
            counting = wv_pool_counting(&pools, task->job.pool);
            wv_pool_count(&pools, counting, inbound, reason, 1, size);
        }
        if (run != IN_NO_POOL && !inbound)
            wv_pool_mark(&pools, counting, task->job.sender);
    } while (++task != end &&
             (run >= IN_ONE_POOL ? POOL_AND_REASON(task) == usual
                                 : task->job.reason == reason));
    packets = (uint64_t)(task - first);
    wv_count_many(burst->worker, inbound, reason, packets, bytes);
    if (run >= IN_ONE_POOL)
        wv_pool_count(&pools, &own, inbound, reason, packets, bytes);
    return task;
}

/* The loops are short of registers if they share a function. */
WV_PER_CPU __attribute__((noinline)) static const struct wv_task *
count_run_in_one_pool(const struct wv_burst *burst,
                      const struct wv_pool_counters *pools)
{
    const struct wv_task *first = burst->tasks;
    uint32_t words = wv_pool_counting(pools, first->job.pool)->hashed_words;

    if (burst->inbound)
        return count_run(burst, *pools, first, 1, IN_ONE_POOL);
    if (!words)
        return count_run(burst, *pools, first, 0, IN_ONE_POOL);
    return words == 1 ? count_run(burst, *pools, first, 0, IN_ONE_HASHED_POOL)
                      : first;
}

WV_PER_CPU __attribute__((noinline)) static const struct wv_task *
count_run_in_any_pools(const struct wv_burst *burst,
                       const struct wv_pool_counters *pools,
                       const struct wv_task *first)
{
    return burst->inbound ? count_run(burst, *pools, first, 1, IN_ANY_POOLS)
                          : count_run(burst, *pools, first, 0, IN_ANY_POOLS);
}

/* Counts the start of a burst that goes one way, and returns the rest. */
WV_INLINE const struct wv_task *
count_usual(const struct wv_burst *burst, const struct wv_pool_counters *pools,
            uint32_t inbound, uint64_t by_pool)
{
    const struct wv_task *task = burst->tasks;
    uint32_t usual = task->job.reason;

    if (usual == WV_QUEUED)
        return task;
    if (!by_pool || usual == WV_REASON_NOT_POOL)
        return count_run(burst, *pools, task, inbound, IN_NO_POOL);
    if (by_pool != wv_mask(burst->count) || !wv_hides_sender(0, usual))
        return task;
    task = count_run_in_one_pool(burst, pools);
    return task != burst->tasks + burst->count && task->job.reason == usual
               ? count_run_in_any_pools(burst, pools, task)
               : task;
}

WV_INLINE void
count_tasks(const struct wv_burst *burst, int64_t inbound)
{
    const struct wv_task *task = burst->tasks, *end = task + burst->count;
    struct wv_worker worker = *burst->worker;
    struct wv_pool_counters pools = wv_pool_counters_of(&worker);
    uint64_t by_pool = pools.clock ? burst->planned : 0;

    if (inbound == 0 || inbound == -1)
        task = count_usual(burst, &pools, inbound & 1, by_pool);
    if (task == end)
        return;
    by_pool >>= task - burst->tasks;
    for (; task != end; task++, inbound >>= 1, by_pool >>= 1) {
        const struct wv_pool_counting *counting;
        uint32_t reason = task->job.reason, size = task->packet.arrival_size;

        if (WV_UNLIKELY(reason == WV_QUEUED))
            continue;
        wv_count(&worker, inbound & 1, reason, size);
        if (!(by_pool & 1) || !task->job.pool)
            continue;
        counting = wv_pool_counting(&pools, task->job.pool);
        if (wv_hides_sender(inbound & 1, reason))
            wv_pool_mark(&pools, counting, task->job.sender);
        wv_pool_count(&pools, counting, inbound & 1, reason, 1, size);
    }
}

/* Each direction has its own copy of the loops, where it is a constant. */
WV_INLINE void
wv_count_burst(struct wv_burst *burst)
{
    if (!burst->inbound)
        count_tasks(burst, 0);
    else if (burst->port != WV_INSIDE)
        count_tasks(burst, -1);
    else
        count_tasks(burst, (int64_t)burst->inbound);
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
