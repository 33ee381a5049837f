/* SPDX-License-Identifier: Apache-2.0
 *
 * wv_pool_mark() in two steps. The cells of many subscribers do not fit in the
 * cache, so they are fetched while the cipher runs. */
#ifndef WV_VECTOR_SUBSCRIBERS_H
#define WV_VECTOR_SUBSCRIBERS_H

#include "lispp/pool_counters.h"
#include "state.h"

_Static_assert(WV_POOL_COUNTING_AT_CELLS == 1 &&
                   WV_POOL_COUNTING_AT_WORD == 2 &&
                   WV_POOL_COUNTING_AT_SHIFT == 3 &&
                   WV_POOL_COUNTING_AT_MASK == 4 &&
                   WV_POOL_COUNTING_AT_HASHED_WORDS == 5,
               "find_cells() reads these by their place");

/* wv_subscriber_hash(). */
SIMD vector
subscriber_hash(vector number)
{
    number = LOW_WORD(TIMES(number, WV_SUBSCRIBER_MULTIPLIER_1));
    return LOW_WORD(TIMES(number ^ number >> 15, WV_SUBSCRIBER_MULTIPLIER_2));
}

/* wv_subscriber_cell(). */
SIMD void
find_cells(struct state *state, size_t first)
{
    struct rows place = pool_rows(state, first, WV_POOL_AT_COUNTING);
    struct rows size = pool_rows(state, first, WV_POOL_AT_COUNTING + 2);
    vector words = only(is_in(state->active, first), size.second >> 32);
    vector at = 32 * LOW_WORD(place.second);
    vector number = SHIFT_RIGHT(LOW_WORD(shift_wide(WIDE_AT(state->own), at)),
                                place.second >> 32);
    vector cell = number & LOW_WORD(size.second);

    /* The first test spares mixed traffic a branch that it would mispredict.
     */
    if (state->ipv6 || set_of(is_set(words), 0)) {
        for (uint64_t more = 1; set_of(LESS(more, words), 0); more++)
            number =
                choose(LESS(more, words),
                       subscriber_hash(number) ^
                           shift_wide(WIDE_AT(state->own), at + 32 * more),
                       number);
        cell = choose(EQUAL(words, 0), cell,
                      subscriber_hash(number) >> (32 - WV_CELL_BITS));
    }
    AT(state->cell) =
        only(is_in(state->active, first), (place.first >> 32) + cell);
    prefetch(state->worker->device->pool_cells, state->cell + first);
}

SIMD void
mark_cells(const struct state *state, uint32_t clock)
{
    uint32_t *cells = state->worker->device->pool_cells;

    EACH_LANE(state->active)
    wv_cell_mark(cells + state->cell[lane], clock);
}

#endif
