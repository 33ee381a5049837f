/* SPDX-License-Identifier: Apache-2.0
 *
 * The baseline engine: FF3-1 as the LISPP paper describes its firmware
 * (section 4.2), kept to reproduce and to beat. Each round runs a whole AES
 * block, whose last round reads an S-box in Cluster Local Scratch, and
 * reverses the halves by table just as the standard writes it. */
#ifndef WV_BASELINE_H
#define WV_BASELINE_H

#include "crypto/aes.h"
#include "crypto/feistel.h"
#include "platform.h"

WV_PER_ISLAND const uint32_t wv_baseline_s_box[256] = WV_AES_S_BOX_WORDS;
WV_PER_ENGINE const uint32_t wv_baseline_mirror[16] = {
    0, 8, 4, 12, 2, 10, 6, 14, 1, 9, 5, 13, 3, 11, 7, 15};

WV_INLINE uint32_t
wv_baseline_last_column(uint32_t a, uint32_t b, uint32_t c, uint32_t d)
{
    return wv_baseline_s_box[a & 0xff] |
           wv_baseline_s_box[(b >> 8) & 0xff] << 8 |
           wv_baseline_s_box[(c >> 16) & 0xff] << 16 |
           wv_baseline_s_box[d >> 24] << 24;
}

/* The profiler knows AES's share by this function's name. */
WV_OUTLINE struct wv_aes_state
wv_baseline_aes(struct wv_aes_state s, WV_LMEM const struct wv_schedule *key,
                uint32_t rounds)
{
    struct wv_aes_state last;

    s = wv_aes_rounds(wv_aes_add_key(s, key, 0), key, 1, rounds);
    last.c0 = wv_baseline_last_column(s.c0, s.c1, s.c2, s.c3);
    last.c1 = wv_baseline_last_column(s.c1, s.c2, s.c3, s.c0);
    last.c2 = wv_baseline_last_column(s.c2, s.c3, s.c0, s.c1);
    last.c3 = wv_baseline_last_column(s.c3, s.c0, s.c1, s.c2);
    return wv_aes_add_key(last, key, rounds);
}

/* REV() of the low `width` bits. */
WV_INLINE uint64_t
wv_baseline_reverse(uint64_t x, uint32_t width)
{
    uint64_t reversed = 0;
    uint32_t done;

    for (done = 0; done < width; done += 4) {
        reversed = reversed << 4 | wv_baseline_mirror[(uint32_t)x & 15];
        x >>= 4;
    }
    return reversed >> (done - width);
}

WV_OUTLINE void
wv_baseline_permute(WV_LMEM struct wv_worker *worker,
                    WV_LMEM struct wv_lane *lane)
{
    WV_LMEM const struct wv_schedule *key =
        wv_schedule_hold(worker, lane->slot);
    uint32_t shape = lane->shape;
    struct wv_halves before = wv_halves_of(lane);
    struct wv_halves now = before;
    uint32_t step;

    for (step = 0; step < WV_FF3_ROUNDS; step++) {
        uint32_t round =
            WV_SHAPE_DECRYPT(shape) ? WV_FF3_ROUNDS - 1 - step : step;
        uint32_t width =
            round & 1 ? wv_right_bits(shape) : wv_left_bits(shape);
        uint64_t a =
            wv_baseline_reverse(round & 1 ? now.right : now.left, width);
        uint64_t b = wv_baseline_reverse(round & 1 ? now.left : now.right,
                                         WV_SHAPE_BITS(shape) - width);
        struct wv_aes_state block;
        uint64_t y;

        block.c0 = (uint32_t)b;
        block.c1 = (uint32_t)(b >> 32);
        block.c2 = 0;
        block.c3 = key->tweak[round & 1] ^ round;
        block = wv_baseline_aes(block, key, WV_SHAPE_AES_ROUNDS(shape));
        y = (uint64_t)block.c1 << 32 | block.c0;
        a = wv_baseline_reverse(WV_SHAPE_DECRYPT(shape) ? a - y : a + y,
                                width);
        if (round & 1)
            now.right = a;
        else
            now.left = a;
    }
    wv_schedule_release(worker);
    now.left ^= before.left;
    now.right ^= before.right;
    wv_halves_flip(lane, now);
}

#endif
