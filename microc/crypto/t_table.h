/* SPDX-License-Identifier: Apache-2.0
 *
 * The t-table engine: FF1 and FF3-1 with one AES block in each round.
 *
 * With a fixed tweak, only the half varies in that block, and it fills one or
 * two of the four columns. The host has already taken the others through
 * AES's first round, and only one or two columns of the result are used. That
 * leaves 136 or 144 of AES-128's 160 table reads. */
#ifndef WV_T_TABLE_H
#define WV_T_TABLE_H

#include "crypto/aes.h"
#include "crypto/feistel.h"
#include "platform.h"

/* FF3-1 puts the half in columns 0 and 1, least significant byte first. */
WV_INLINE struct wv_aes_state
wv_ff3_first_round(WV_LMEM const struct wv_schedule *key, uint32_t round,
                   uint64_t half, uint32_t wide)
{
    struct wv_aes_state s = wv_aes_load(key->first_round[round]);

    s = wv_aes_spread(s, (uint32_t)half ^ key->first_round[round][4]);
    if (WV_LIKELY(wide)) {
        s = wv_aes_spread(wv_aes_turn(s),
                          (uint32_t)(half >> 32) ^ key->first_round[round][5]);
        s = wv_aes_turn(wv_aes_turn(wv_aes_turn(s)));
    }
    return s;
}

WV_INLINE uint64_t
wv_ff3_last_round(struct wv_aes_state s, WV_LMEM const uint32_t *key,
                  uint32_t wide)
{
    uint64_t y = wv_aes_last_column(s.c0, s.c1, s.c2, s.c3) ^ key[0];

    if (WV_LIKELY(wide))
        y |= (uint64_t)(wv_aes_last_column(s.c1, s.c2, s.c3, s.c0) ^ key[1])
             << 32;
    return y;
}

/* FF1 puts it in columns 2 and 3, most significant byte first. */
WV_INLINE struct wv_aes_state
wv_ff1_first_round(WV_LMEM const struct wv_schedule *key, uint32_t round,
                   uint64_t half, uint32_t wide)
{
    struct wv_aes_state s = wv_aes_load(key->first_round[round]);

    s = wv_aes_turn(wv_aes_turn(s));
    if (WV_LIKELY(wide))
        s = wv_aes_spread(s, wv_swap_bytes((uint32_t)(half >> 32)) ^
                                 key->first_round[round][5]);
    s = wv_aes_spread(wv_aes_turn(s), wv_swap_bytes((uint32_t)half) ^
                                          key->first_round[round][4]);
    return wv_aes_turn(s);
}

/* FF1's y is the first 8 bytes, or 12 for a wide half, of which only the last
 * 4 or 8 survive the modulus. */
WV_INLINE uint64_t
wv_ff1_last_round(struct wv_aes_state s, WV_LMEM const uint32_t *key,
                  uint32_t wide)
{
    uint64_t y =
        wv_swap_bytes(wv_aes_last_column(s.c1, s.c2, s.c3, s.c0) ^ key[1]);

    if (WV_LIKELY(wide))
        y = y << 32 |
            wv_swap_bytes(wv_aes_last_column(s.c2, s.c3, s.c0, s.c1) ^ key[2]);
    return y;
}

/* What `round` adds to the other half, before the modulus. */
WV_INLINE uint64_t
wv_round_function(WV_LMEM const struct wv_schedule *key, uint32_t shape,
                  uint32_t round, uint64_t half)
{
    uint32_t wide = WV_SHAPE_BITS(shape) > 64;
    uint32_t last = WV_SHAPE_AES_ROUNDS(shape);
    struct wv_aes_state s;

    if (WV_UNLIKELY(WV_SHAPE_FF1(shape)))
        s = wv_ff1_first_round(key, round, half, wide);
    else
        s = wv_ff3_first_round(key, round, half, wide);
    s = wv_aes_rounds(s, key, 2, last);
    if (WV_UNLIKELY(WV_SHAPE_FF1(shape)))
        return wv_ff1_last_round(s, key->round_keys[last], wide);
    return wv_ff3_last_round(s, key->round_keys[last], wide);
}

WV_OUTLINE void
wv_t_table_permute(WV_LMEM struct wv_worker *worker,
                   WV_LMEM struct wv_lane *lane)
{
    WV_LMEM const struct wv_schedule *key =
        wv_schedule_hold(worker, lane->slot);
    uint32_t shape = lane->shape;
    uint32_t decrypt = WV_SHAPE_DECRYPT(shape);
    uint32_t rounds = wv_feistel_rounds(shape);
    struct wv_halves before = wv_feistel_cut(lane);
    /* A round changes `a`, and then the two trade places. */
    uint64_t a = decrypt ? before.right : before.left;
    uint64_t b = decrypt ? before.left : before.right;
    uint64_t mask =
        wv_mask(decrypt ? wv_right_bits(shape) : wv_left_bits(shape));
    /* The halves differ by a bit at most, which this flips in the mask. */
    uint64_t odd_bit = WV_SHAPE_BITS(shape) & 1
                           ? (uint64_t)1 << (WV_SHAPE_BITS(shape) >> 1)
                           : 0;
    uint32_t round = decrypt ? rounds - 1 : 0;

    /* One loop for both directions keeps one copy of AES in the code store. */
    do {
        uint64_t y = wv_round_function(key, shape, round, b);
        uint64_t c = (decrypt ? a - y : a + y) & mask;

        a = b;
        b = c;
        mask ^= odd_bit;
        round += 1 - 2 * decrypt;
    } while (round < rounds);
    wv_schedule_release(worker);
    before.left ^= decrypt ? b : a;
    before.right ^= decrypt ? a : b;
    wv_feistel_join(lane, before);
}

#endif
