/* SPDX-License-Identifier: Apache-2.0
 *
 * Runs random lanes, each with its own key and width, through the AES-NI
 * kernel and through the VAES kernel that argv[1] names. It fails if they
 * differ. */
#include <stdlib.h>
#include <string.h>

#include "engines/lanes.h"

#define KEYS 8

static struct wv_schedule schedules[KEYS] __attribute__((aligned(64)));

static uint64_t
next(void)
{
    static uint64_t state = 1;

    state = state * 6364136223846793005u + 1442695040888963407u;
    return state ^ state >> 32;
}

static void
fill(struct wv_lanes *lanes, uint32_t kind)
{
    for (size_t lane = 0; lane < WV_MAX_BLOCKS; lane++) {
        uint32_t params = kind | (uint32_t)(8 + next() % 121);

        lanes->permutation[lane] = params | next() % KEYS * WV_SCHEDULE_WORDS
                                                << 32;
        lanes->masks[0][lane] = wv_mask(wv_left_bits(params));
        lanes->masks[1][lane] = wv_mask(wv_right_bits(params));
        for (size_t i = 0; i < 4; i++) {
            lanes->halves[i / 2][lane] = next() & lanes->masks[i / 2][lane];
            lanes->tweaks[i][lane] = next();
        }
    }
}

int
main(int argc, char **argv)
{
    const uint32_t vector = WV_ENGINE_VECTOR << WV_PARAMS_ENGINE_SHIFT;
    const uint32_t ff1 = 1 << WV_PARAMS_FF1_SHIFT;
    const uint32_t aes_128 = WV_AES_128_ROUNDS << WV_PARAMS_AES_ROUNDS_SHIFT;
    const uint32_t kinds[] = {vector | aes_128, vector | aes_128 | ff1,
                              vector | 14 << WV_PARAMS_AES_ROUNDS_SHIFT,
                              WV_ENGINE_AES << WV_PARAMS_ENGINE_SHIFT |
                                  aes_128,
                              WV_ENGINE_FFX << WV_PARAMS_ENGINE_SHIFT | ff1 |
                                  2 << WV_PARAMS_TWEAK_BLOCKS_SHIFT |
                                  24 << WV_PARAMS_FFX_ROUNDS_SHIFT};
    wv_kernel *kernel = argc > 1 && !strcmp(argv[1], "512") ? wv_vaes512_kernel
                                                            : wv_vaes_kernel;
    uint32_t *slots = (uint32_t *)schedules;

    for (size_t i = 0; i < sizeof(schedules) / 4; i++)
        slots[i] = (uint32_t)next();
    for (size_t trial = 0; trial < 640; trial++) {
        static struct wv_lanes before, wanted, got;
        size_t count = 1 + trial / 10;

        fill(&before, kinds[trial % 5] | (uint32_t)(trial & 1)
                                             << WV_PARAMS_DECRYPT_SHIFT);
        wanted = got = before;
        wv_aes_ni_kernel(slots, &wanted, count);
        kernel(slots, &got, count);
        for (size_t side = 0; side < 2; side++) {
            if (memcmp(wanted.halves[side], got.halves[side], 8 * count) !=
                    0 ||
                memcmp(before.halves[side], got.halves[side],
                       sizeof(got.halves[side])) == 0)
                return EXIT_FAILURE;
        }
    }
    return EXIT_SUCCESS;
}
