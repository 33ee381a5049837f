/* SPDX-License-Identifier: Apache-2.0
 *
 * Bit and byte reversal, by shifts: a table would cost Local Memory. */
#ifndef WV_BITS_H
#define WV_BITS_H

#include "dialect.h"

WV_INLINE uint32_t
wv_rotate_left(uint32_t x, uint32_t count)
{
    return x << count | x >> (32 - count);
}

WV_INLINE uint32_t
wv_swap_bytes(uint32_t x)
{
    return x << 24 | (x & 0xff00) << 8 | ((x >> 8) & 0xff00) | x >> 24;
}

WV_INLINE uint32_t
wv_reverse32(uint32_t x)
{
    x = ((x >> 1) & 0x55555555) | (x & 0x55555555) << 1;
    x = ((x >> 2) & 0x33333333) | (x & 0x33333333) << 2;
    x = ((x >> 4) & 0x0f0f0f0f) | (x & 0x0f0f0f0f) << 4;
    return wv_swap_bytes(x);
}

/* Reverses the low `width` bits, 1 to 64, and discards the rest. */
#ifdef __LP64__
WV_INLINE uint64_t
wv_reverse(uint64_t x, uint32_t width)
{
    x = ((x >> 1) & 0x5555555555555555) | (x & 0x5555555555555555) << 1;
    x = ((x >> 2) & 0x3333333333333333) | (x & 0x3333333333333333) << 2;
    x = ((x >> 4) & 0x0f0f0f0f0f0f0f0f) | (x & 0x0f0f0f0f0f0f0f0f) << 4;
    return __builtin_bswap64(x) >> (64 - width);
}
#else
WV_OUTLINE uint64_t
wv_reverse(uint64_t x, uint32_t width)
{
    uint64_t high = wv_reverse32((uint32_t)x);

    return (high << 32 | wv_reverse32((uint32_t)(x >> 32))) >> (64 - width);
}
#endif

/* The low `width` bits, 1 to 64. */
WV_INLINE uint64_t
wv_mask(uint32_t width)
{
    return ~(uint64_t)0 >> (64 - width);
}

#endif
