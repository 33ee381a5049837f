/* SPDX-License-Identifier: Apache-2.0
 *
 * FF3-1 as the LISPP paper describes its firmware (section 4.2.3). Each round
 * runs AES from start to finish, and reverses the halves by table just as the
 * standard writes it. */
#ifndef WV_BASELINE_FF3_H
#define WV_BASELINE_FF3_H

#include "crypto/baseline_aes.h"
#include "crypto/feistel.h"

WV_PER_ENGINE const uint8_t wv_baseline_mirror[256] = WV_MIRRORED_BYTES;

WV_INLINE uint32_t
wv_baseline_mirror16(uint32_t x)
{
    return (uint32_t)wv_baseline_mirror[x & 0xff] << 8 |
           wv_baseline_mirror[(x >> 8) & 0xff];
}

WV_INLINE uint32_t
wv_baseline_mirror32(uint32_t x)
{
    return wv_baseline_mirror16(x) << 16 | wv_baseline_mirror16(x >> 16);
}

/* REV() of the low `width` bits. The published firmware is built for one
 * width, so it reads no more of the table than that needs. */
WV_INLINE uint64_t
wv_baseline_reverse(uint64_t x, uint32_t width)
{
    uint32_t low = (uint32_t)x, high = (uint32_t)(x >> 32);

    if (width <= 16)
        return wv_baseline_mirror16(low) >> (16 - width);
    low = wv_baseline_mirror32(low);
    if (width <= 32)
        return low >> (32 - width);
    high = width <= 48 ? wv_baseline_mirror16(high) << 16
                       : wv_baseline_mirror32(high);
    return ((uint64_t)low << 32 | high) >> (64 - width);
}

WV_INLINE void
wv_baseline_ff3(WV_LMEM const struct wv_schedule *key,
                WV_LMEM struct wv_block *block)
{
    uint32_t params = block->params;
    struct wv_halves before = wv_halves_of(block);
    uint32_t decrypt = WV_PARAMS_DECRYPT(params);
    /* A round changes `a`, and then the two trade places. */
    uint64_t a = decrypt ? before.right : before.left;
    uint64_t b = decrypt ? before.left : before.right;
    uint32_t a_bits = decrypt ? wv_right_bits(params) : wv_left_bits(params);
    uint32_t b_bits = WV_PARAMS_BITS(params) - a_bits;
    uint32_t round;

    for (round = decrypt ? WV_FF3_ROUNDS - 1 : 0; round < WV_FF3_ROUNDS;
         round += 1 - 2 * decrypt) {
        uint64_t y = wv_baseline_reverse(b, b_bits);
        uint64_t c = wv_baseline_reverse(a, a_bits);
        uint32_t c_bits = a_bits;
        struct wv_aes_state state;

        state.c0 = (uint32_t)y;
        state.c1 = (uint32_t)(y >> 32);
        state.c2 = 0;
        state.c3 = key->tweak[round & 1] ^ round;
        state = wv_baseline_aes(state, key, WV_PARAMS_AES_ROUNDS(params));
        y = (uint64_t)state.c1 << 32 | state.c0;
        a = b;
        a_bits = b_bits;
        b = wv_baseline_reverse(decrypt ? c - y : c + y, c_bits);
        b_bits = c_bits;
    }
    before.left ^= decrypt ? b : a;
    before.right ^= decrypt ? a : b;
    wv_halves_flip(block, before);
}

#endif
