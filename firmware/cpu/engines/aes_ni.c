/* SPDX-License-Identifier: Apache-2.0
 *
 * The vector engine on AES-NI: one block to an instruction. */
#include <tmmintrin.h>
#include <wmmintrin.h>

#include "lanes.h"

typedef uint64_t vector __attribute__((vector_size(16), may_alias));

#define KERNEL_NAME wv_aes_ni_kernel
#define TARGET __attribute__((target("aes,ssse3")))
#define KERNEL WV_INLINE TARGET
#define BINARY(operation, a, b) ((vector)operation((__m128i)(a), (__m128i)(b)))
#define AES_ROUND(a, b) BINARY(_mm_aesenc_si128, a, b)
#define AES_LAST_ROUND(a, b) BINARY(_mm_aesenclast_si128, a, b)
#define SHUFFLE(a, b) BINARY(_mm_shuffle_epi8, a, b)
#define UNPACK(half, a, b) BINARY(_mm_unpack##half##_epi64, a, b)
#define BROADCAST(block) ((vector)(block))
#define JOIN(parts) ((vector)(parts)[0])

#include "vector_kernel.inc"
