/* SPDX-License-Identifier: Apache-2.0
 *
 * The vector engine on VAES with AVX-512: four blocks to an instruction. */
#include <immintrin.h>

#include "lanes.h"

typedef uint64_t vector __attribute__((vector_size(64), may_alias));

#define KERNEL_NAME wv_vaes512_kernel
#define TARGET __attribute__((target("vaes,aes,avx512f,avx512bw")))
#define KERNEL WV_INLINE TARGET
#define BINARY(operation, a, b) ((vector)operation((__m512i)(a), (__m512i)(b)))
#define AES_ROUND(a, b) BINARY(_mm512_aesenc_epi128, a, b)
#define AES_LAST_ROUND(a, b) BINARY(_mm512_aesenclast_epi128, a, b)
#define SHUFFLE(a, b) BINARY(_mm512_shuffle_epi8, a, b)
#define UNPACK(half, a, b) BINARY(_mm512_unpack##half##_epi64, a, b)
#define BROADCAST(block) ((vector)_mm512_broadcast_i32x4(block))
#define JOIN(parts)                                                           \
    ((vector)_mm512_inserti32x4(                                              \
        _mm512_inserti32x4(                                                   \
            _mm512_inserti32x4(_mm512_castsi128_si512((parts)[0]),            \
                               (parts)[1], 1),                                \
            (parts)[2], 2),                                                   \
        (parts)[3], 3))
#define JOIN_TWO(pairs)                                                       \
    _mm512_inserti64x4(_mm512_castsi256_si512((pairs)[0]), (pairs)[1], 1)
#define JOIN_PAIRS(pairs, second)                                             \
    ((vector)_mm512_shuffle_i64x2(JOIN_TWO(pairs), JOIN_TWO((pairs) + 2),     \
                                  (second) ? 0xdd : 0x88))

#include "vector_kernel.inc"
