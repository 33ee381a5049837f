/* SPDX-License-Identifier: Apache-2.0 */
#include "keying.h"

#include <string.h>

#include "crypto/t_table.h"
#include "fpe/block_cipher.h"

#define FF3_1_TWEAK_SIZE 7
#define KEYSTREAM_BLOCKS 16

/* Takes the columns that no half reaches through AES's first round. */
static void
fill_first_round(struct wv_schedule *schedule, uint32_t params, uint32_t round)
{
    uint32_t ff1 = WV_PARAMS_FF1(params);
    uint32_t varying = ff1 || WV_PARAMS_BITS(params) > 64 ? 2 : 1;
    uint32_t first_varying = ff1 ? 2 : 0;
    const uint32_t *whitening = schedule->whitening[round];
    struct wv_aes_state state = wv_aes_load(schedule->round_keys[1]);

    for (uint32_t column = 0; column < 4; column++) {
        if (column - first_varying >= varying)
            state = wv_aes_spread(state, whitening[column]);
        state = wv_aes_turn(state);
    }
    if (ff1)
        state = wv_aes_turn(wv_aes_turn(state));
    memcpy(schedule->first_round[round], &state, sizeof(state));
    memcpy(schedule->first_round[round] + 4, whitening + first_varying,
           2 * sizeof(*whitening));
}

static void
fill_feistel_words(struct wv_schedule *schedule, uint32_t params,
                   uint32_t round)
{
    struct wv_feistel_words *words = &schedule->feistel;
    const uint32_t *whitening = schedule->whitening[round];

    if (wv_is_ff3_80(params)) {
        uint32_t *shared = words->shared + 3 * (round & 1);
        struct wv_aes_state s = wv_aes_load(schedule->first_round[round]);

        /* Turned, so that column 1 is c0. The half reaches its first byte. */
        s = wv_aes_spread(wv_aes_turn(s), whitening[1]);
        s.c0 ^= wv_aes_t0(whitening[1], 0);
        shared[0] = wv_rotate_left(s.c3, 16);
        shared[1] = wv_rotate_left(s.c0, 16);
        shared[2] = s.c1;
        words->by_round[round] = s.c2;
    } else {
        uint32_t column = wv_round_number_column(params);

        if (round == 0)
            memcpy(words->shared, whitening, sizeof(*schedule->whitening));
        words->by_round[round] = whitening[column] ^ words->shared[column];
    }
}

void
wv_schedule_build(struct wv_schedule *schedule, uint32_t params,
                  const uint8_t *key, size_t key_size, const uint8_t *tweak,
                  size_t tweak_size)
{
    size_t half_bytes = (wv_right_bits(params) + 7) / 8;
    union wv_aes_block blocks[WV_FF1_ROUNDS];
    struct wv_block_cipher aes = {0};
    uint8_t aes_key[32];

    /* FF3-1 keys AES with REVB(K). */
    for (size_t i = 0; i < key_size; i++)
        aes_key[i] = key[WV_PARAMS_FF1(params) ? i : key_size - 1 - i];
    wv_block_cipher_init(&aes, aes_key, key_size);
    explicit_bzero(aes_key, sizeof(aes_key));
    aes.rounds = WV_PARAMS_AES_ROUNDS(params);
    *schedule = aes.schedule;
    if (WV_PARAMS_FF1(params))
        wv_ff1_blocks(blocks,
                      wv_ff1_mac_start(&aes, 2, WV_PARAMS_BITS(params),
                                       half_bytes, tweak, tweak_size),
                      half_bytes);
    else
        wv_ff3_blocks(blocks, tweak, FF3_1_TWEAK_SIZE);
    wv_block_cipher_erase(&aes);

    for (uint32_t round = 0; round < wv_feistel_rounds(params); round++) {
        uint32_t *whitening = schedule->whitening[round];

        memcpy(whitening, &blocks[round], WV_BLOCK_BYTES);
        if (round < 2)
            schedule->tweak[round] = whitening[3] ^ round;
        for (int column = 0; column < 4; column++)
            whitening[column] ^= schedule->round_keys[0][column];
        /* These index tables by the key, and the AES unit reads neither. */
        if (WV_PARAMS_ENGINE(params) != WV_ENGINE_VECTOR) {
            fill_first_round(schedule, params, round);
            fill_feistel_words(schedule, params, round);
        }
    }
    explicit_bzero(blocks, sizeof(blocks));
}

void
wv_ffx_schedule_build(struct wv_schedule *schedule, uint32_t params,
                      const uint8_t *key)
{
    uint8_t bits = WV_PARAMS_BITS(params);
    /* P: version 1, alternating Feistel, XOR and radix 2; then the sizes. */
    union wv_aes_block p = {
        .bytes = {0, 1, 2, 0, 2, bits, bits / 2, WV_PARAMS_FFX_ROUNDS(params),
                  [15] = WV_BLOCK_BYTES * WV_PARAMS_TWEAK_BLOCKS(params)}};
    struct wv_block_cipher aes = {0};

    wv_block_cipher_init(&aes, key, 16);
    wv_blocks_encrypt(&aes, &p, 1);
    *schedule = aes.schedule;
    memcpy(schedule->tweak, &p, sizeof(p));
    explicit_bzero(&p, sizeof(p));
    wv_block_cipher_erase(&aes);
}

size_t
wv_round_table_words(uint32_t params)
{
    size_t entries = (size_t)wv_feistel_rounds(params)
                     << wv_longer_half_bits(params);

    return WV_PARAMS_BITS(params) <= WV_ROUND_TABLE_NARROW_BITS ? entries / 2
                                                                : entries;
}

void
wv_round_table_build(uint32_t *table, uint32_t params,
                     const struct wv_schedule *schedule)
{
    uint32_t half_bits = wv_longer_half_bits(params);
    uint32_t mask = (1u << half_bits) - 1;

    for (uint32_t i = 0; i < wv_feistel_rounds(params) << half_bits; i++) {
        uint32_t entry =
            wv_round_function(schedule, params, i >> half_bits, i & mask) &
            mask;

        if (WV_PARAMS_BITS(params) <= WV_ROUND_TABLE_NARROW_BITS)
            ((wv_half_word *)table)[i] = (uint16_t)entry;
        else
            table[i] = entry;
    }
}

/* Word `position` of AES-128-CTR's keystream from a counter of zero. The words
 * are taken in order, from `blocks`, which are encrypted together for speed.
 */
static uint32_t
keystream_word(const struct wv_block_cipher *aes, union wv_aes_block *blocks,
               uint32_t position)
{
    uint32_t word = position % (4 * KEYSTREAM_BLOCKS);

    if (word == 0) {
        for (uint32_t i = 0; i < KEYSTREAM_BLOCKS; i++)
            blocks[i] = (union wv_aes_block){
                .words = {0, __builtin_bswap64(position / 4 + i)}};
        wv_blocks_encrypt(aes, blocks, KEYSTREAM_BLOCKS);
    }
    return wv_swap_bytes(blocks[word / 4].columns[word % 4]);
}

/* The Fisher-Yates shuffle (Durstenfeld, CACM 7(7), algorithm 235). A draw
 * that is out of range is rejected, so no permutation is favoured. */
void
wv_shuffle_build(uint32_t *table, uint32_t bits, const uint8_t *key)
{
    uint32_t size = 1u << bits;
    union wv_aes_block blocks[KEYSTREAM_BLOCKS];
    struct wv_block_cipher aes;

    wv_block_cipher_init(&aes, key, 16);
    for (uint32_t i = 0; i < size; i++)
        table[i] = i;
    for (uint32_t i = size - 1, position = 0; i > 0; position++) {
        uint32_t mask = ~0u >> __builtin_clz(i);
        uint32_t drawn = keystream_word(&aes, blocks, position) & mask;
        /* A rejected draw swaps nothing; a branch would be mispredicted. */
        uint32_t other = drawn < i ? drawn : i;
        uint32_t last = table[i];

        table[i] = table[other];
        table[other] = last;
        i -= drawn <= i;
    }
    for (uint32_t i = 0; i < size; i++)
        table[size + table[i]] = i;
    explicit_bzero(blocks, sizeof(blocks));
    wv_block_cipher_erase(&aes);
}
