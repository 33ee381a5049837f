/* SPDX-License-Identifier: Apache-2.0
 *
 * The vector engine on VAES: two blocks to an instruction. */
#include <immintrin.h>

#include "lanes.h"

typedef uint64_t vector __attribute__((vector_size(32), may_alias));

#define KERNEL_NAME wv_vaes_kernel
#define TARGET __attribute__((target("vaes,aes,avx2")))
#define KERNEL WV_INLINE TARGET
#define BINARY(operation, a, b) ((vector)operation((__m256i)(a), (__m256i)(b)))
#define AES_ROUND(a, b) BINARY(_mm256_aesenc_epi128, a, b)
#define AES_LAST_ROUND(a, b) BINARY(_mm256_aesenclast_epi128, a, b)
#define SHUFFLE(a, b) BINARY(_mm256_shuffle_epi8, a, b)
#define UNPACK(half, a, b) BINARY(_mm256_unpack##half##_epi64, a, b)
#define BROADCAST(block) ((vector)_mm256_broadcastsi128_si256(block))
#define JOIN(parts) ((vector)_mm256_set_m128i((parts)[1], (parts)[0]))

#include "vector_kernel.inc"
