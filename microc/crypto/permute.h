/* SPDX-License-Identifier: Apache-2.0
 *
 * Takes one value through whichever engine its shape names. */
#ifndef WV_PERMUTE_H
#define WV_PERMUTE_H

#include "crypto/round_table.h"
#include "crypto/t_table.h"

/* Under 20 bits, where FF1 and FF3-1 are not approved, the host shuffles the
 * whole domain. The slot holds the permutation, then its inverse. */
WV_INLINE void
wv_shuffle_permute(WV_LMEM struct wv_worker *worker,
                   WV_LMEM struct wv_lane *lane)
{
    uint32_t bits = WV_SHAPE_BITS(lane->shape);
    uint32_t old = lane->value[0] & ((1u << bits) - 1);
    uint32_t table = WV_SHAPE_DECRYPT(lane->shape) << bits;

    lane->value[0] ^= old ^ wv_slot_word(worker, lane->slot, table + old);
}

WV_INLINE void
wv_permute(WV_LMEM struct wv_worker *worker, WV_LMEM struct wv_lane *lane)
{
    uint32_t engine = WV_SHAPE_ENGINE(lane->shape);

    if (engine == WV_ENGINE_ROUND_TABLE)
        wv_round_table_permute(worker, lane);
    else if (engine == WV_ENGINE_SHUFFLE)
        wv_shuffle_permute(worker, lane);
    else if (engine != WV_ENGINE_IDENTITY)
        wv_t_table_permute(worker,
                           lane); /* The vector engine's fallback too. */
}

#endif
