/* SPDX-License-Identifier: Apache-2.0
 *
 * The round-table engine. With a fixed tweak a Feistel round is a function of
 * one half, so the host tabulates it: a round is one read, and AES never runs.
 *
 * The slot holds one table after another, each with an entry for every value
 * of the longer half. Up to WV_ROUND_TABLE_NARROW_BITS there are two entries
 * in a word, the even one low. */
#ifndef WV_ROUND_TABLE_H
#define WV_ROUND_TABLE_H

#include "crypto/feistel.h"
#include "platform.h"

/* The bits above the half are left in; the caller's modulus removes them. */
WV_INLINE uint32_t
wv_round_table_entry(WV_LMEM struct wv_worker *worker, uint32_t slot,
                     uint32_t index, uint32_t narrow)
{
    return wv_slot_word(worker, slot, index >> narrow) >>
           ((index & narrow) << 4);
}

WV_OUTLINE void
wv_round_table_permute(WV_LMEM struct wv_worker *worker,
                       WV_LMEM struct wv_lane *lane)
{
    uint32_t shape = lane->shape;
    uint32_t slot = lane->slot;
    uint32_t narrow = WV_SHAPE_BITS(shape) <= WV_ROUND_TABLE_NARROW_BITS;
    uint32_t stride = 1u << wv_longer_half_bits(shape);
    uint32_t end = wv_feistel_rounds(shape) << wv_longer_half_bits(shape);
    uint32_t left_mask = (1u << wv_left_bits(shape)) - 1;
    uint32_t right_mask = (1u << wv_right_bits(shape)) - 1;
    struct wv_halves halves = wv_feistel_cut(lane);
    uint32_t left = (uint32_t)halves.left;
    uint32_t right = (uint32_t)halves.right;
    uint32_t table;

    if (WV_SHAPE_DECRYPT(shape)) {
        for (table = end; table != 0;) {
            table -= stride;
            right -= wv_round_table_entry(worker, slot, table + left, narrow);
            right &= right_mask;
            table -= stride;
            left -= wv_round_table_entry(worker, slot, table + right, narrow);
            left &= left_mask;
        }
    } else {
        for (table = 0; table != end;) {
            left += wv_round_table_entry(worker, slot, table + right, narrow);
            left &= left_mask;
            table += stride;
            right += wv_round_table_entry(worker, slot, table + left, narrow);
            right &= right_mask;
            table += stride;
        }
    }
    halves.left ^= left;
    halves.right ^= right;
    wv_feistel_join(lane, halves);
}

#endif
