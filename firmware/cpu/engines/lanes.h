/* SPDX-License-Identifier: Apache-2.0
 *
 * The vector engine's input: up to 64 values, each in a lane with its own key
 * and width. Every field is an array, so that SIMD code can fill it. */
#ifndef WV_LANES_H
#define WV_LANES_H

#include "engines.h"

typedef uint64_t wv_lane_field[WV_MAX_BLOCKS] __attribute__((aligned(64)));

struct wv_lanes {
    /* The left and right Feistel halves, as wv_feistel_cut() gives them. For
     * WV_ENGINE_AES, a block's first and last eight bytes. */
    wv_lane_field halves[2];
    wv_lane_field masks[2];
    wv_lane_field permutation; /* A struct wv_permutation. */
    wv_lane_field tweaks[4];   /* FFX's: two numbers, each low half first. */
};

/* Takes each chosen lane once through its permutation. The other lanes'
 * halves and permutations may be overwritten. The CPU must have an AES unit.
 */
void wv_lanes_permute(const uint32_t *slots, struct wv_lanes *lanes,
                      uint64_t chosen);

/* A kernel permutes the first `count` lanes, and perhaps those up to the next
 * multiple of WV_LANE_STEP. All of those differ only in key and width. */
#define WV_LANE_STEP 8

typedef void wv_kernel(const uint32_t *slots, struct wv_lanes *lanes,
                       size_t count);
wv_kernel wv_aes_ni_kernel, wv_vaes_kernel, wv_vaes512_kernel;

#endif
