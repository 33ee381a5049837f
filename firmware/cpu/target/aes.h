/* SPDX-License-Identifier: Apache-2.0
 *
 * The AES unit that microc/crypto/aes.h asks a target for: AES-NI. It indexes
 * no table by the key or the data, so the cache cannot leak them. */
#ifndef WV_TARGET_AES_H
#define WV_TARGET_AES_H

#if defined(__x86_64__) && !defined(WV_WITHOUT_AES_NI)
#include <wmmintrin.h>

#define WV_HAS_AES_NI
#define WV_MAY_HAVE_AES_UNIT 1

WV_INLINE uint32_t
wv_has_aes_unit(void)
{
    return __builtin_cpu_supports("aes") != 0;
}

/* The columns travel in registers: a wide load of four narrow stores stalls.
 */
WV_OUTLINE __attribute__((target("aes"))) struct wv_aes_state
wv_aes_unit_encrypt(struct wv_aes_state s, const struct wv_schedule *key,
                    uint32_t rounds)
{
    const __m128i_u *keys = (const __m128i_u *)key->round_keys;
    __m128i block =
        _mm_set_epi32((int)s.c3, (int)s.c2, (int)s.c1, (int)s.c0) ^ keys[0];

    for (uint32_t round = 1; round < rounds; round++)
        block = _mm_aesenc_si128(block, keys[round]);
    block = _mm_aesenclast_si128(block, keys[rounds]);
    __builtin_memcpy(&s, &block, sizeof(s));
    return s;
}
#else
#define WV_MAY_HAVE_AES_UNIT 0
#endif

#endif
