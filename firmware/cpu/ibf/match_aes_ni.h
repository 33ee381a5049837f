/* SPDX-License-Identifier: Apache-2.0
 *
 * wv_ibf_match() on AES-NI, for the AES and static functions. Three links go
 * side by side, and byte shuffles test all of a link's places at once. */
#ifndef WV_IBF_MATCH_AES_NI_H
#define WV_IBF_MATCH_AES_NI_H

#include <tmmintrin.h>
#include <wmmintrin.h>

#include "ibf/link.h"

#define KERNEL WV_INLINE __attribute__((target("aes,ssse3")))

/* Byte n is zero if the filter lacks the bit that byte n of `places` names. */
KERNEL __m128i
wv_ibf_look_up(const __m128i *filter, __m128i places)
{
    const __m128i bit_of = _mm_set1_epi64x(0x0102040810204080);
    __m128i byte = _mm_srli_epi16(places, 3) & _mm_set1_epi8(31);
    /* A shuffle gives zero where the index has its top bit. */
    __m128i in_first = _mm_add_epi8(byte, _mm_set1_epi8(0x70));
    __m128i in_second = _mm_sub_epi8(byte, _mm_set1_epi8(16));

    return (_mm_shuffle_epi8(_mm_loadu_si128(filter), in_first) |
            _mm_shuffle_epi8(_mm_loadu_si128(filter + 1), in_second)) &
           _mm_shuffle_epi8(bit_of, places & _mm_set1_epi8(7));
}

KERNEL uint32_t
wv_ibf_missing(const __m128i *filter, __m128i places)
{
    return (uint32_t)_mm_movemask_epi8(
        _mm_cmpeq_epi8(wv_ibf_look_up(filter, places), _mm_setzero_si128()));
}

/* The blocks come with round key 0 already added. */
KERNEL void
wv_ibf_encrypt(__m128i *blocks, unsigned count, const __m128i *round_keys)
{
    WV_UNROLLED
    for (unsigned round = 1; round <= WV_IBF_AES_ROUNDS; round++) {
        __m128i key = _mm_loadu_si128(round_keys + round);

        WV_UNROLLED
        for (unsigned i = 0; i < count; i++)
            blocks[i] = round < WV_IBF_AES_ROUNDS
                            ? _mm_aesenc_si128(blocks[i], key)
                            : _mm_aesenclast_si128(blocks[i], key);
    }
}

/* `is_aes` repeats the function in `params`, and `ports` is at least its
 * number of ports. They are passed apart so that they can be constants. */
KERNEL uint32_t
wv_ibf_match_aes_ni(struct wv_worker *worker, struct wv_packet *packet,
                    struct wv_ibf_job *job, uint32_t params, uint32_t port,
                    uint32_t is_aes, uint32_t ports)
{
    const struct wv_epoch_keys *keys =
        (const void *)wv_slot_open(worker, job->keys).words;
    const __m128i *round_keys = (const void *)keys->schedule.round_keys;
    const __m128i *links = (const void *)keys->links[port];
    const __m128i *nonce =
        (const void *)wv_ibf_bytes_at(packet, WV_IBF_NONCE_WORD);
    const __m128i *filter = nonce + 1;
    __m128i input = _mm_setzero_si128();
    uint32_t places = (1u << WV_IBF_K(params)) - 1;
    uint32_t egress = 0;

    if (is_aes)
        input = _mm_loadu_si128(nonce) ^ _mm_loadu_si128(round_keys);
    for (uint32_t other = 0; other + 1 < ports; other += 3) {
        __m128i blocks[3];
        uint32_t to[3];

        WV_UNROLLED
        for (uint32_t i = 0; i < 3; i++) {
            to[i] = other + i + (other + i >= port);
            blocks[i] = _mm_loadu_si128(links + to[i]) ^ input;
        }
        if (is_aes)
            wv_ibf_encrypt(blocks, 3, round_keys);
        WV_UNROLLED
        for (uint32_t i = 0; i < 3; i++)
            egress |=
                (wv_ibf_missing(filter, blocks[i]) & places) ? 0 : 1u << to[i];
    }
    /* The last three may have gone past the last port. */
    egress &= (1u << WV_IBF_PORTS(params)) - 1;
    if (WV_IBF_REPLAY_BITS(params) && egress) {
        __m128i mark = _mm_loadu_si128(links + port) ^ input;

        wv_ibf_encrypt(&mark, 1, round_keys);
        memcpy(job->block, &mark, sizeof(mark));
    }
    return egress;
}

#endif
