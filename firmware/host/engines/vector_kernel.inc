/* SPDX-License-Identifier: Apache-2.0
 *
 * FF1 and FF3-1 on the CPU's AES unit, for a vector of any width. The file
 * that includes this defines `vector`, KERNEL, the operations in capitals, and
 * key_block().
 *
 * A vector of halves has two for each AES block in it, so it becomes two
 * vectors of blocks: those of its even lanes and those of its odd ones. */

#define VECTOR_LANES (sizeof(vector) / sizeof(uint64_t))
#define MAX_VECTORS 4 /* Eight of blocks hide AES's latency on any CPU. */

KERNEL vector
load(const uint64_t *halves)
{
    return *(const vector *)halves;
}

/* What `round` adds, for `vectors` vectors of halves. */
KERNEL void
round_function(vector *halves, const void *const *slots, uint32_t shape,
               size_t round, size_t vectors, int ff1)
{
    /* FF1 wants the half big-endian at the block's end, and reads y from the
     * eight bytes that end at its eighth or twelfth. */
    const __m128i swap =
        _mm_setr_epi8(7, 6, 5, 4, 3, 2, 1, 0, 15, 14, 13, 12, 11, 10, 9, 8);
    const vector take_y = BROADCAST(
        _mm_add_epi8(swap, _mm_set1_epi8(WV_SHAPE_BITS(shape) > 64 ? 4 : 0)));
    const size_t whitening =
        offsetof(struct wv_schedule, whitening) + 16 * round;
    const size_t keys = offsetof(struct wv_schedule, round_keys);
    const size_t last = keys + 16 * (size_t)WV_SHAPE_AES_ROUNDS(shape);
    const vector zero = {0};
    vector blocks[2 * MAX_VECTORS];

#pragma GCC unroll 4
    for (size_t v = 0; v < vectors; v++) {
        vector low = ff1 ? zero : halves[v];
        vector high = ff1 ? SHUFFLE(halves[v], BROADCAST(swap)) : zero;

        blocks[2 * v] =
            EVEN_LANES(low, high) ^ key_block(slots, 2 * v, whitening);
        blocks[2 * v + 1] =
            ODD_LANES(low, high) ^ key_block(slots, 2 * v + 1, whitening);
    }
    for (size_t key = keys + 16; key < last; key += 16) {
#pragma GCC unroll 8
        for (size_t b = 0; b < 2 * vectors; b++)
            blocks[b] = AES_ROUND(blocks[b], key_block(slots, b, key));
    }
#pragma GCC unroll 8
    for (size_t b = 0; b < 2 * vectors; b++) {
        blocks[b] = AES_LAST_ROUND(blocks[b], key_block(slots, b, last));
        if (ff1)
            blocks[b] = SHUFFLE(blocks[b], take_y);
    }
#pragma GCC unroll 4
    for (size_t v = 0; v < vectors; v++)
        halves[v] = EVEN_LANES(blocks[2 * v], blocks[2 * v + 1]);
}

KERNEL void
feistel(struct wv_batch *batch, size_t first, size_t vectors, uint32_t shape,
        int ff1)
{
    const size_t rounds = wv_feistel_rounds(shape);
    const int decrypt = WV_SHAPE_DECRYPT(shape);
    uint64_t *const sides[] = {batch->left + first, batch->right + first};
    const uint64_t masks[] = {wv_mask(wv_left_bits(shape)),
                              wv_mask(wv_right_bits(shape))};
    vector halves[MAX_VECTORS];

#pragma GCC unroll 4
    for (size_t v = 0; v < vectors; v++)
        halves[v] = load(sides[!decrypt] + v * VECTOR_LANES);
    for (size_t step = 0; step < rounds; step++) {
        size_t round = decrypt ? rounds - 1 - step : step;

        round_function(halves, batch->slot + first, shape, round, vectors,
                       ff1);
        /* The half that this round changes is the next round's input. */
#pragma GCC unroll 4
        for (size_t v = 0; v < vectors; v++) {
            uint64_t *side = sides[round & 1] + v * VECTOR_LANES;

            halves[v] =
                decrypt ? load(side) - halves[v] : load(side) + halves[v];
            halves[v] &= masks[round & 1];
            *(vector *)side = halves[v];
        }
    }
}

/* Runs vectors * VECTOR_LANES lanes, from `first`. */
KERNEL void
run_group(struct wv_batch *batch, size_t first, size_t vectors)
{
    if (WV_SHAPE_FF1(batch->shape))
        feistel(batch, first, vectors, batch->shape, 1);
    else
        feistel(batch, first, vectors, batch->shape, 0);
}
