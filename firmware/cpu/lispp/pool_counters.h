/* SPDX-License-Identifier: Apache-2.0
 *
 * Counting by pool, for any path that counts packets. Each worker has its own
 * counters, and all share the cells. */
#ifndef WV_LISPP_POOL_COUNTERS_H
#define WV_LISPP_POOL_COUNTERS_H

#include "lispp/subscriber.h"
#include "platform.h"

_Static_assert(2 * WV_REASON_COUNT * WV_COUNTER_WORDS <=
                   WV_LEDGER_COUNTER_WORDS,
               "a ledger has a counter for each reason and direction");
_Static_assert(WV_LEDGER_COPIES == WV_MAX_WORKERS, "each worker has a copy");

/* A counter's packets and bytes, to add to at once. */
typedef uint64_t wv_counter_pair
    __attribute__((vector_size(16), aligned(4), may_alias));
_Static_assert(WV_COUNTER_AT_PACKETS == 0 && WV_COUNTER_AT_BYTES == 2,
               "the two are a pair");

/* What one worker needs for one burst. */
struct wv_pool_counters {
    const uint32_t *bank;
    uint32_t *counters, *cells;
    uint32_t clock; /* 0: nothing is to be counted by pool. */
};

WV_INLINE struct wv_pool_counters
wv_pool_counters_of(const struct wv_worker *worker)
{
    struct wv_device *device = worker->device;
    ptrdiff_t number = (struct wv_worker_stats *)worker->stats - device->stats;

    return (struct wv_pool_counters){
        worker->bank,
        device->pool_counters + number * WV_LEDGERS * WV_LEDGER_COUNTER_WORDS,
        device->pool_cells,
        __atomic_load_n(&device->ledgers[WV_LEDGERS_AT_CLOCK],
                        __ATOMIC_RELAXED)};
}

/* `pool` is the offset of a pool's record. */
WV_INLINE const struct wv_pool_counting *
wv_pool_counting(const struct wv_pool_counters *pools, size_t pool)
{
    return (const struct wv_pool_counting *)(pools->bank + pool +
                                             WV_POOL_AT_COUNTING);
}

/* Beside wv_count_many(), which has the totals. */
WV_INLINE void
wv_pool_count(const struct wv_pool_counters *pools, size_t pool,
              size_t inbound, size_t reason, uint64_t packets, uint64_t bytes)
{
    uint32_t *counter =
        pools->counters +
        (inbound * WV_REASON_COUNT + reason) * WV_COUNTER_WORDS +
        wv_pool_counting(pools, pool)->counters;

    *(wv_counter_pair *)counter += (wv_counter_pair){packets, bytes};
}

/* A cell is written once a second at most, so the workers' caches can go on
 * sharing its line. A stale read costs only a needless write. */
WV_INLINE void
wv_cell_mark(uint32_t *cell, uint32_t clock)
{
    if (WV_UNLIKELY(__atomic_load_n(cell, __ATOMIC_RELAXED) != clock))
        __atomic_store_n(cell, clock, __ATOMIC_RELAXED);
}

/* Notes that the subscriber with this real address is active. */
WV_INLINE void
wv_pool_mark(const struct wv_pool_counters *pools, size_t pool,
             const uint32_t *address)
{
    const struct wv_pool_counting *counting = wv_pool_counting(pools, pool);

    wv_cell_mark(pools->cells + counting->cells +
                     wv_subscriber_cell(address + counting->word,
                                        counting->shift, counting->mask,
                                        counting->hashed_words),
                 pools->clock);
}

#endif
