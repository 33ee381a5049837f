/* SPDX-License-Identifier: Apache-2.0 */
#include "engines.h"

#include <string.h>

#include "crypto/permute.h"
#include "lanes.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

static enum wv_vector_unit vector_unit;
/* The CPUs that have AVX-512 and no VAES slow their clock down for it. */
static enum wv_simd widest_simd, simd_limit = WV_AVX2;
static wv_kernel *kernel;

__attribute__((constructor)) static void
find_vector_unit(void)
{
#ifdef __x86_64__
    unsigned eax, ebx, ecx, edx;

    __builtin_cpu_init();
    if (!__builtin_cpu_supports("aes") || !__builtin_cpu_supports("ssse3"))
        return;
    vector_unit = WV_AES_NI;
    kernel = wv_aes_ni_kernel;
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2"))
        return;
    widest_simd = __builtin_cpu_supports("avx512bw") &&
                          __builtin_cpu_supports("avx512dq") &&
                          __builtin_cpu_supports("avx512vl")
                      ? WV_AVX512
                      : WV_AVX2;
    if (__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && (ecx & bit_VAES)) {
        vector_unit = WV_VAES;
        simd_limit = WV_AVX512;
        kernel = widest_simd == WV_AVX512 ? wv_vaes512_kernel : wv_vaes_kernel;
    }
#endif
}

enum wv_vector_unit
wv_vector_unit(void)
{
    return vector_unit;
}

enum wv_simd
wv_simd(void)
{
    return widest_simd < simd_limit ? widest_simd : simd_limit;
}

void
wv_simd_limit(enum wv_simd limit)
{
    simd_limit = limit;
}

/* All of a lane's parameters but its width. */
WV_INLINE uint32_t
kind_of(const struct wv_lanes *lanes, size_t lane)
{
    return (uint32_t)lanes->permutation[lane] >> WV_PARAMS_AES_ROUNDS_SHIFT;
}

WV_PER_CPU void
wv_lanes_permute(const uint32_t *slots, struct wv_lanes *lanes,
                 uint64_t chosen)
{
    while (chosen) {
        uint8_t list[WV_MAX_BLOCKS + WV_LIST_PADDING];
        uint32_t kind = kind_of(lanes, (size_t)__builtin_ctzll(chosen));
        uint64_t others = 0;
        size_t count = 0;

        /* No branch, since a CPU cannot predict the next packet's pool. */
        for (; chosen; chosen &= chosen - 1) {
            size_t lane = (size_t)__builtin_ctzll(chosen);
            uint64_t differs = kind_of(lanes, lane) != kind;

            list[count] = (uint8_t)lane;
            count += !differs;
            others |= differs << lane;
        }
        memset(list + count, list[count - 1], WV_LIST_PADDING);
        kernel(slots, lanes, list, count);
        chosen = others;
    }
}

WV_INLINE void
take_lane(const struct wv_lanes *lanes, size_t lane, struct wv_block *block)
{
    struct wv_halves old = wv_halves_of(block);
    struct wv_halves new = wv_halves_in_cipher_order(
        (struct wv_halves){lanes->halves[0][lane], lanes->halves[1][lane]},
        block->params);

    wv_halves_flip(
        block, (struct wv_halves){old.left ^ new.left, old.right ^ new.right});
}

WV_INLINE void
fill_lane(struct wv_lanes *lanes, size_t lane, const struct wv_block *block)
{
    uint32_t params = block->params;
    struct wv_halves halves =
        wv_halves_in_cipher_order(wv_halves_of(block), params);
    const wv_word_pair *tweak = (const wv_word_pair *)wv_ffx_tweak(block);

    lanes->halves[0][lane] = halves.left;
    lanes->halves[1][lane] = halves.right;
    lanes->masks[0][lane] = wv_mask(wv_left_bits(params));
    lanes->masks[1][lane] = wv_mask(wv_right_bits(params));
    lanes->permutation[lane] = *(const wv_word_pair *)&block->params;
    for (size_t i = 0; i < 2 * (size_t)WV_PARAMS_TWEAK_BLOCKS(params); i++)
        lanes->tweaks[i][lane] = tweak[i];
}

WV_PER_CPU void
wv_permute_blocks(struct wv_worker *worker, struct wv_block *const *blocks,
                  unsigned count)
{
    struct wv_lanes lanes;
    uint64_t chosen = 0;

    for (size_t i = 0; i < count; i++) {
        uint32_t engine = WV_PARAMS_ENGINE(blocks[i]->params);

        if (vector_unit &&
            (engine == WV_ENGINE_VECTOR || engine == WV_ENGINE_FFX)) {
            fill_lane(&lanes, i, blocks[i]);
            chosen |= 1ull << i;
        } else {
            wv_permute(worker, blocks[i]);
        }
    }
    wv_lanes_permute(worker->slots, &lanes, chosen);
    for (; chosen; chosen &= chosen - 1) {
        size_t i = (size_t)__builtin_ctzll(chosen);

        take_lane(&lanes, i, blocks[i]);
    }
}
