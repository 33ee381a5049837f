/* SPDX-License-Identifier: Apache-2.0
 *
 * What the vector path needs beyond C's operators, on AVX2 or AVX-512, as
 * SIMD_BITS says. A vector has 64 bits for each packet, which suits both
 * pointers and IPv6 addresses. Conditions are combined with &, | and ~. */
#ifndef WV_SIMD_H
#define WV_SIMD_H

#include <immintrin.h>

#include "engines/lanes.h"

#define LANES (SIMD_BITS / 64)

typedef uint64_t vector __attribute__((vector_size(SIMD_BITS / 8)));

#if SIMD_BITS == 512
#define TARGET                                                                \
    __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,bmi,bmi2")))
#define INTRINSIC(name, a, b)                                                 \
    ((vector)_mm512_##name((__m512i)(a), (__m512i)(b)))
#define BROADCAST(row) _mm512_broadcast_i32x4(row)
#define COMPARE(name, a, b)                                                   \
    _mm512_##name##_epi64_mask((__m512i)(a), (__m512i)((vector){0} + (b)))
typedef __mmask8 condition;
#else
#define TARGET __attribute__((target("avx2,bmi,bmi2")))
#define INTRINSIC(name, a, b)                                                 \
    ((vector)_mm256_##name((__m256i)(a), (__m256i)(b)))
#define BROADCAST(row) _mm256_broadcastsi128_si256(row)
#define COMPARE(name, a, b) INTRINSIC(name##_epi64, a, (vector){0} + (b))
typedef vector condition; /* All ones or zero for each packet. */
#endif
#define SIMD WV_INLINE TARGET

/* A field's values for the packets from `first` on. */
#define AT(field) (*(vector *)((field) + first))

/* Runs a statement for each vector that has any of a set of packets. Unrolled,
 * the steps would not fit in the CPU's cache of decoded instructions. */
#define EACH_VECTOR(set)                                                      \
    _Pragma("GCC unroll 1") for (size_t first = 0; first < WV_MAX_BLOCKS;     \
                                 first += LANES) if ((set) >> first &         \
                                                     ((1u << LANES) - 1))

#define EACH_LANE(set)                                                        \
    for (uint64_t rest = (set), lane; rest && (lane = _tzcnt_u64(rest), 1);   \
         rest &= rest - 1)

#define EQUAL(a, b) COMPARE(cmpeq, a, b)
#define LESS(a, b) COMPARE(cmpgt, (vector){0} + (b), a) /* Signed. */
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
choose(condition holds, vector then, vector otherwise)
{
#if SIMD_BITS == 512
    return (vector)_mm512_mask_blend_epi64(holds, (__m512i)otherwise,
                                           (__m512i)then);
#else
    return (then & holds) | (otherwise & ~holds);
#endif
}

/* Zero where the condition does not hold. */
SIMD vector
only(condition holds, vector values)
{
    return choose(holds, values, all(0));
}

SIMD condition
has_any(vector values, uint64_t bits)
{
#if SIMD_BITS == 512
    return COMPARE(test, values, bits);
#else
    return ~EQUAL(values & bits, 0);
#endif
}

SIMD condition
is_set(vector values)
{
    return has_any(values, ~0ull);
}

/* From a condition to a set of the burst's packets, and back. */
SIMD uint64_t
set_of(condition holds, size_t first)
{
#if SIMD_BITS == 512
    return (uint64_t)holds << first;
#else
    return (uint64_t)_mm256_movemask_pd((__m256d)holds) << first;
#endif
}

SIMD condition
is_in(uint64_t set, size_t first)
{
#if SIMD_BITS == 512
    return (condition)(set >> first);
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

/* 16 bytes for each of a vector's packets, at `base` + `scale` * its number.
 * No gather instruction is used, since they are slow on AMD's CPUs, and on
 * Intel's under the microcode for Downfall. */
SIMD struct rows
load_rows(uintptr_t base, size_t scale, const uint64_t *numbers)
{
    vector parts[2];

#define ROW(lane)                                                             \
    _mm_loadu_si128((const __m128i *)(base + scale * numbers[lane]))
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

/* The four words from each index on. */
SIMD struct rows
rows_of(const uint32_t *table, const uint64_t *indexes)
{
    return load_rows((uintptr_t)table, sizeof(*table), indexes);
}

/* Bytes of packets, as big-endian numbers. */
SIMD struct rows
wire_rows_at(const uint64_t *pointers)
{
    struct rows rows = load_rows(0, 1, pointers);

    return (struct rows){swap_bytes(rows.first), swap_bytes(rows.second)};
}

/* Replaces indexes by the table's words, in each vector that has any of `set`.
 * So the vector's other packets need an index within the table too. */
SIMD void
look_up(const uint32_t *table, wv_lane_field indexes, uint64_t set)
{
    EACH_VECTOR(set)
    {
#pragma GCC unroll 8
        for (size_t i = first; i < first + LANES; i++)
            indexes[i] = table[indexes[i]];
    }
}

/* For one vector's indexes. */
SIMD void
prefetch(const uint32_t *table, const uint64_t *indexes)
{
    for (size_t i = 0; i < LANES; i++)
        __builtin_prefetch(table + indexes[i]);
}

#endif
