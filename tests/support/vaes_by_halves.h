/* SPDX-License-Identifier: Apache-2.0
 *
 * QEMU 7.2 computes the upper half of a VAES round from the lower half's
 * state. Forced in ahead of the engine, this does each half with AES-NI. */
#include <immintrin.h>

#define BY_HALVES(round, state, key)                                          \
    _mm256_set_m128i(                                                         \
        round(_mm256_extracti128_si256(state, 1),                             \
              _mm256_extracti128_si256(key, 1)),                              \
        round(_mm256_castsi256_si128(state), _mm256_castsi256_si128(key)))

#define _mm256_aesenc_epi128(state, key)                                      \
    BY_HALVES(_mm_aesenc_si128, state, key)
#define _mm256_aesenclast_epi128(state, key)                                  \
    BY_HALVES(_mm_aesenclast_si128, state, key)
