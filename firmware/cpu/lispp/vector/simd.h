/* SPDX-License-Identifier: Apache-2.0
 *
 * What the vector path needs beyond C's operators, on AVX2 or AVX-512, as
 * SIMD_BITS says. A vector has 64 bits for each packet, which suits both
 * pointers and IPv6 addresses. A condition is all ones or zero in each. */
#ifndef WV_SIMD_H
#define WV_SIMD_H

#include <immintrin.h>

#include "engines/lanes.h"

#define LANES (SIMD_BITS / 64)

typedef uint64_t vector __attribute__((vector_size(SIMD_BITS / 8)));
typedef int64_t signed_vector __attribute__((vector_size(SIMD_BITS / 8)));

#if SIMD_BITS == 512
#define TARGET                                                                \
    __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,bmi,bmi2")))
#define INTRINSIC(name, a, b)                                                 \
    ((vector)_mm512_##name((__m512i)(a), (__m512i)(b)))
#define BROADCAST(row) _mm512_broadcast_i32x4(row)
#else
#define TARGET __attribute__((target("avx2,bmi,bmi2")))
#define INTRINSIC(name, a, b)                                                 \
    ((vector)_mm256_##name((__m256i)(a), (__m256i)(b)))
#define BROADCAST(row) _mm256_broadcastsi128_si256(row)
#endif
#define SIMD WV_INLINE TARGET

/* A field's values for the packets from `first` on. */
#define AT(field) (*(vector *)((field) + first))

/* Runs a statement for each vector that has any of a set of packets. */
#define EACH_VECTOR(set)                                                      \
    for (size_t first = 0; first < WV_MAX_BLOCKS; first += LANES)             \
        if ((set) >> first & ((1u << LANES) - 1))

#define EACH_LANE(set)                                                        \
    for (uint64_t rest = (set), lane; rest && (lane = _tzcnt_u64(rest), 1);   \
         rest &= rest - 1)

#define EQUAL(a, b) ((vector)((a) == (b)))
#define LESS(a, b) ((vector)((signed_vector)(a) < (signed_vector)(b)))
#define LOW_WORD(values) ((values)&0xffffffff)
/* The product of each low word and a 32-bit number. */
#define TIMES(values, number) INTRINSIC(mul_epu32, values, all(number))

/* Unlike C's, these shifts give 0 for a count of 64 or more. */
#define SHIFT_LEFT(values, counts) INTRINSIC(sllv_epi64, values, counts)
#define SHIFT_RIGHT(values, counts) INTRINSIC(srlv_epi64, values, counts)

/* 16 bytes for each packet: the first eight, and the last. */
struct rows {
    vector first, second;
};

/* A number of 128 bits for each packet. */
struct wide {
    vector low, high;
};

SIMD vector
all(uint64_t value)
{
    return (vector){0} + value;
}

SIMD vector
choose(vector condition, vector then, vector otherwise)
{
    return (then & condition) | (otherwise & ~condition);
}

SIMD vector
has_any(vector values, uint64_t bits)
{
    return ~EQUAL(values & bits, 0);
}

/* From a condition to a set of the burst's packets, and back. */
SIMD uint64_t
set_of(vector condition, size_t first)
{
#if SIMD_BITS == 512
    return (uint64_t)_mm512_movepi64_mask((__m512i)condition) << first;
#else
    return (uint64_t)_mm256_movemask_pd((__m256d)condition) << first;
#endif
}

SIMD vector
is_in(uint64_t set, size_t first)
{
#if SIMD_BITS == 512
    return (vector)_mm512_movm_epi64((__mmask8)(set >> first));
#else
#define OF(bits)                                                              \
    {                                                                         \
        -((bits)&1ull), -((bits) >> 1 & 1ull), -((bits) >> 2 & 1ull),         \
            -((bits) >> 3 & 1ull)                                             \
    }
#define FOUR(bits) OF(bits), OF((bits) + 1), OF((bits) + 2), OF((bits) + 3)
    static const vector conditions[] = {FOUR(0), FOUR(4), FOUR(8), FOUR(12)};
#undef FOUR
#undef OF

    return conditions[set >> first & 15];
#endif
}

SIMD vector
swap_bytes(vector values)
{
    return INTRINSIC(
        shuffle_epi8, values,
        BROADCAST(_mm_set_epi64x(0x08090a0b0c0d0e0f, 0x0001020304050607)));
}

/* Reverses the low `bits` bits. */
SIMD vector
reverse(vector values, vector bits)
{
    const vector table = (vector)BROADCAST(
        _mm_setr_epi8(0, 8, 4, 12, 2, 10, 6, 14, 1, 9, 5, 13, 3, 11, 7, 15));
    const uint64_t nibbles = 0x0f0f0f0f0f0f0f0f;

    values = INTRINSIC(shuffle_epi8, table << 4, values & nibbles) |
             INTRINSIC(shuffle_epi8, table, values >> 4 & nibbles);
    return SHIFT_RIGHT(swap_bytes(values), 64 - bits);
}

/* The low 64 bits of a number shifted right by 0 to 128. */
SIMD vector
shift_wide(struct wide number, vector counts)
{
    return SHIFT_RIGHT(number.low, counts) |
           SHIFT_LEFT(number.high, 64 - counts) |
           SHIFT_RIGHT(number.high, counts - 64);
}

/* A vector in memory. Loading its lanes from there is cheaper than extracting
 * them, which the compiler would do if it saw the values. */
union spilled {
    vector values;
    const char *pointers[LANES];
    uint64_t numbers[LANES];
    __m256i halves[LANES / 4];
};

SIMD void
spill(union spilled *to, vector values)
{
#if SIMD_BITS == 512
    /* Sapphire Rapids cannot forward the upper half of a 512-bit store to
     * narrower loads, which then wait until it has reached the cache. */
    to->halves[0] = _mm512_castsi512_si256((__m512i)values);
    __asm__("" : "+m"(*to));
    to->halves[1] = _mm512_extracti64x4_epi64((__m512i)values, 1);
#else
    to->values = values;
#endif
    __asm__("" : "+m"(*to));
}

SIMD void
prefetch(vector pointers)
{
    union spilled each;

    spill(&each, pointers);
    for (size_t i = 0; i < LANES; i++)
        __builtin_prefetch(each.pointers[i]);
}

/* Loads at `offset` from each pointer. This and load_words() use no gather
 * instruction, which is several times slower on AMD's CPUs, and on Intel's
 * under the microcode for Downfall. */
SIMD struct rows
load_rows(const union spilled *from, ptrdiff_t offset)
{
    vector parts[2];

#define ROW(lane)                                                             \
    _mm_loadu_si128((const __m128i *)(from->pointers[lane] + offset))
    for (size_t odd = 0; odd < 2; odd++) {
#if SIMD_BITS == 512
        __m512i part = _mm512_castsi128_si512(ROW(odd));

        part = _mm512_inserti32x4(part, ROW(2 + odd), 1);
        part = _mm512_inserti32x4(part, ROW(4 + odd), 2);
        parts[odd] = (vector)_mm512_inserti32x4(part, ROW(6 + odd), 3);
#else
        parts[odd] = (vector)_mm256_set_m128i(ROW(2 + odd), ROW(odd));
#endif
    }
#undef ROW
    return (struct rows){INTRINSIC(unpacklo_epi64, parts[0], parts[1]),
                         INTRINSIC(unpackhi_epi64, parts[0], parts[1])};
}

SIMD struct rows
rows_at(vector pointers)
{
    union spilled from;

    spill(&from, pointers);
    return load_rows(&from, 0);
}

/* The same, as big-endian numbers. */
SIMD struct rows
wire_rows_at(vector pointers)
{
    struct rows rows = rows_at(pointers);

    return (struct rows){swap_bytes(rows.first), swap_bytes(rows.second)};
}

SIMD vector
load_words(const uint32_t *table, vector indexes)
{
    union spilled from;
    __m256i words;

    spill(&from, indexes);
#define WORD(lane) _mm256_set1_epi32((int)table[from.numbers[lane]])
#define PAIR(lane, other, bits)                                               \
    _mm256_blend_epi32(WORD(lane), WORD(other), bits)
#if SIMD_BITS == 512
    words = _mm256_blend_epi32(
        _mm256_blend_epi32(PAIR(0, 1, 0x02), PAIR(2, 3, 0x08), 0x0c),
        _mm256_blend_epi32(PAIR(4, 5, 0x20), PAIR(6, 7, 0x80), 0xc0), 0xf0);
    return (vector)_mm512_cvtepu32_epi64(words);
#else
    words = _mm256_blend_epi32(PAIR(0, 1, 0x0c), PAIR(2, 3, 0xc0), 0xf0);
    return LOW_WORD((vector)words);
#endif
#undef PAIR
#undef WORD
}

#endif
