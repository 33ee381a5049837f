/* SPDX-License-Identifier: Apache-2.0 */
#include "engines.h"

#include <stdbool.h>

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

/* Four lanes of a field. */
typedef uint64_t four __attribute__((vector_size(32), may_alias));
#define FOUR(field) (*(four *)((field) + at))

/* All of a permutation's parameters but its width. */
#define KIND (UINT32_MAX << WV_PARAMS_AES_ROUNDS_SHIFT)

WV_INLINE size_t
rounded_up(size_t count)
{
    return (count + WV_LANE_STEP - 1) & -(size_t)WV_LANE_STEP;
}

/* Gives the first chosen lane's permutation to those below `count` that are
 * not chosen. Returns whether all are then of one kind. */
WV_INLINE bool
fill_gaps(struct wv_lanes *lanes, uint64_t chosen, size_t count)
{
    uint64_t first = lanes->permutation[__builtin_ctzll(chosen)];
    four bits = {1, 2, 4, 8}, differs = {0};

    for (size_t at = 0; at < count; at += 4, bits <<= 4) {
        four difference = (FOUR(lanes->permutation) ^ first) &
                          (four)((bits & chosen) == bits);

        FOUR(lanes->permutation) = first ^ difference;
        differs |= difference;
    }
    return !((differs[0] | differs[1] | differs[2] | differs[3]) & KIND);
}

/* Moves the chosen lanes of the first one's kind together, and permutes them
 * there. Returns the others. */
WV_INLINE uint64_t
permute_packed(const uint32_t *slots, struct wv_lanes *lanes, uint64_t chosen)
{
    uint64_t first = lanes->permutation[__builtin_ctzll(chosen)];
    struct wv_lanes packed;
    uint64_t others = 0;
    size_t count = 0;

    /* No branch, since a CPU cannot predict the next packet's pool. */
    for (uint64_t rest = chosen; rest; rest &= rest - 1) {
        size_t lane = (size_t)__builtin_ctzll(rest);
        uint64_t differs = ((lanes->permutation[lane] ^ first) & KIND) != 0;

        others |= differs << lane;
    }
    chosen ^= others;
    for (uint64_t rest = chosen; rest; rest &= rest - 1, count++) {
        size_t lane = (size_t)__builtin_ctzll(rest);

        packed.permutation[count] = lanes->permutation[lane];
        for (size_t side = 0; side < 2; side++) {
            packed.halves[side][count] = lanes->halves[side][lane];
            packed.masks[side][count] = lanes->masks[side][lane];
        }
        for (size_t i = 0; WV_PARAMS_TWEAK_BLOCKS(first) && i < 4; i++)
            packed.tweaks[i][count] = lanes->tweaks[i][lane];
    }
    for (size_t at = count; at < rounded_up(count); at++)
        packed.permutation[at] = first;
    kernel(slots, &packed, count);
    for (size_t at = 0; chosen; chosen &= chosen - 1, at++) {
        for (size_t side = 0; side < 2; side++)
            lanes->halves[side][__builtin_ctzll(chosen)] =
                packed.halves[side][at];
    }
    return others;
}

WV_PER_CPU void
wv_lanes_permute(const uint32_t *slots, struct wv_lanes *lanes,
                 uint64_t chosen)
{
    size_t count = rounded_up(64 - (size_t)__builtin_clzll(chosen | 1));

    /* Up to a quarter of wasted lanes costs less than packing. */
    if (4 * (size_t)__builtin_popcountll(chosen) > 3 * count &&
        fill_gaps(lanes, chosen, count)) {
        kernel(slots, lanes, count);
        return;
    }
    while (chosen)
        chosen = permute_packed(slots, lanes, chosen);
}

/* wv_halves_in_cipher_order(), for lanes below `count`. It undoes itself. */
WV_INLINE void
reverse_halves(struct wv_lanes *lanes, size_t count)
{
    for (size_t at = 0; at < count; at += 4) {
        four params = FOUR(lanes->permutation),
             is_ff1 = -WV_PARAMS_FF1(params);

        for (size_t side = 0; side < 2; side++) {
            four half = FOUR(lanes->halves[side]);
            four bits = (WV_PARAMS_BITS(params) + !side) >> 1;
            four other = half;

#pragma GCC unroll 6
            for (unsigned shift = 32; shift; shift /= 2) {
                uint64_t lower = UINT64_MAX / ((1ull << shift) + 1);

                other = (other >> shift & lower) | (other & lower) << shift;
            }
            FOUR(lanes->halves[side]) =
                (half & is_ff1) | (other >> (-bits & 63) & ~is_ff1);
        }
    }
}

WV_INLINE void
take_lane(const struct wv_lanes *lanes, size_t lane, struct wv_block *block)
{
    struct wv_halves old = wv_halves_of(block);

    wv_halves_flip(block,
                   (struct wv_halves){old.left ^ lanes->halves[0][lane],
                                      old.right ^ lanes->halves[1][lane]});
}

WV_INLINE void
fill_lane(struct wv_lanes *lanes, size_t lane, const struct wv_block *block)
{
    uint32_t params = block->params;
    struct wv_halves halves = wv_halves_of(block);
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
    if (!chosen)
        return;
    reverse_halves(&lanes, count);
    wv_lanes_permute(worker->slots, &lanes, chosen);
    reverse_halves(&lanes, count);
    for (; chosen; chosen &= chosen - 1) {
        size_t i = (size_t)__builtin_ctzll(chosen);

        take_lane(&lanes, i, blocks[i]);
    }
}
