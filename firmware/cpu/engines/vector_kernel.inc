/* SPDX-License-Identifier: Apache-2.0
 *
 * FF3-1, FF1, FFX-A2 and plain AES on the CPU's AES unit, for a vector of any
 * width. The file that includes this defines `vector`, KERNEL and the
 * operations in capitals. Each 16 bytes of a vector are one lane's, and a half
 * lies in their first eight. A vector of a field has 8 bytes for each lane, so
 * it fills two such vectors: one with its even lanes, and one with its odd. */

#define WIDTH (sizeof(vector) / 16)
#define MAX_VECTORS 8 /* Enough to hide AES's latency. */
#define EACH_VECTOR                                                           \
    _Pragma("GCC unroll 8") for (size_t v = 0; v < vectors; v++)
#define EACH_PAIR                                                             \
    _Pragma("GCC unroll 4") for (size_t v = 0; v < vectors; v += 2)
#define ROUND_KEY_AT(round)                                                   \
    (offsetof(struct wv_schedule, round_keys) + 16 * (round))
/* Makes a loop read this where it lies. Otherwise the compiler loads it all
 * before the loop, runs out of registers, and copies it to the stack. */
#define KEEP_IN_MEMORY(pointer)                                               \
    __asm__ volatile("" : : "r"(pointer) : "memory")

enum cipher { FF3_1, FF1, FFX, AES };

/* The lanes that go through AES side by side. */
struct group {
    size_t first;
    const char *keys[MAX_VECTORS * WIDTH];
    vector round_keys[WV_AES_MAX_ROUNDS + 1][MAX_VECTORS];
};

KERNEL const char *
key_of(const struct group *group, size_t v, size_t i)
{
    return group->keys[(v & ~1u) * WIDTH + 2 * i + (v & 1)];
}

/* The 16 bytes at `offset` in each lane's key schedule. */
KERNEL vector
from_keys(const struct group *group, size_t v, size_t offset)
{
    __m128i parts[WIDTH];

    for (size_t i = 0; i < WIDTH; i++)
        parts[i] = *(const __m128i *)(key_of(group, v, i) + offset);
    return JOIN(parts);
}

/* from_keys() at `offset` and at `offset` + 16. With AVX-512, one 32-byte load
 * from each lane serves both. */
KERNEL void
pair_from_keys(vector *first, vector *second, const struct group *group,
               size_t v, size_t offset)
{
#ifdef JOIN_PAIRS
    __m256i pairs[WIDTH];

    for (size_t i = 0; i < WIDTH; i++)
        pairs[i] = _mm256_loadu_si256(
            (const __m256i *)(key_of(group, v, i) + offset));
    *first = JOIN_PAIRS(pairs, 0);
    *second = JOIN_PAIRS(pairs, 1);
#else
    *first = from_keys(group, v, offset);
    *second = from_keys(group, v, offset + 16);
#endif
}

/* A field's values for vectors v and v + 1, where v is even. */
#define OF_PAIR(field) (*(vector *)((field) + group->first + v * WIDTH))

/* Each lane's value of `low`, and above it that of `high`, or zero. */
KERNEL vector
from_fields(const struct group *group, size_t number, const uint64_t *low,
            const uint64_t *high)
{
    size_t v = number & ~1u;
    vector above = high ? OF_PAIR(high) : (vector){0};

    return number & 1 ? UNPACK(hi, OF_PAIR(low), above)
                      : UNPACK(lo, OF_PAIR(low), above);
}

KERNEL vector
reversed(vector bytes)
{
    return SHUFFLE(bytes, BROADCAST(_mm_set_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9,
                                                 10, 11, 12, 13, 14, 15)));
}

/* A vector of several lanes has its round keys put together once. */
KERNEL vector
round_key(const struct group *group, size_t v, size_t round)
{
    return WIDTH > 1 && round ? group->round_keys[round][v]
                              : from_keys(group, v, ROUND_KEY_AT(round));
}

/* The blocks already have round key 0. */
KERNEL void
encrypt(vector *blocks, const struct group *group, size_t vectors,
        size_t aes_rounds)
{
#pragma GCC unroll 9
    for (size_t round = 1; round < aes_rounds; round++) {
        EACH_VECTOR
        blocks[v] = AES_ROUND(blocks[v], round_key(group, v, round));
    }
    EACH_VECTOR
    blocks[v] = AES_LAST_ROUND(blocks[v], round_key(group, v, aes_rounds));
}

/* Each round key is used once, so none is put in the group first. */
KERNEL void
run_aes(struct wv_lanes *lanes, const struct group *group, size_t vectors)
{
    vector blocks[MAX_VECTORS];

    EACH_VECTOR
    blocks[v] = from_fields(group, v, lanes->halves[0], lanes->halves[1]) ^
                round_key(group, v, 0);
#pragma GCC unroll 5
    for (size_t round = 1; round < WV_AES_128_ROUNDS; round += 2) {
        EACH_VECTOR
        {
            vector odd, even;

            pair_from_keys(&odd, &even, group, v, ROUND_KEY_AT(round));
            blocks[v] = AES_ROUND(blocks[v], odd);
            blocks[v] = round + 1 < WV_AES_128_ROUNDS
                            ? AES_ROUND(blocks[v], even)
                            : AES_LAST_ROUND(blocks[v], even);
        }
    }
    EACH_PAIR
    {
        OF_PAIR(lanes->halves[0]) = UNPACK(lo, blocks[v], blocks[v + 1]);
        OF_PAIR(lanes->halves[1]) = UNPACK(hi, blocks[v], blocks[v + 1]);
    }
}

/* FFX's CBC-MAC up to its last block, XOR round key 0. */
KERNEL void
mac_tweaks(vector *macs, const struct wv_lanes *lanes,
           const struct group *group, size_t vectors, size_t count)
{
    EACH_VECTOR
    macs[v] = from_keys(group, v, offsetof(struct wv_schedule, tweak)) ^
              round_key(group, v, 0);
    for (size_t at = 0; at < 2 * count; at += 2) {
        KEEP_IN_MEMORY(group);
        EACH_VECTOR
        macs[v] ^= reversed(
            from_fields(group, v, lanes->tweaks[at], lanes->tweaks[at + 1]));
        encrypt(macs, group, vectors, WV_AES_128_ROUNDS);
        EACH_VECTOR
        macs[v] ^= round_key(group, v, 0);
    }
}

/* FF1 reads y from the eight bytes that end at the block's eighth, or above 64
 * bits at its twelfth. This is the shuffle that does so for each lane. */
KERNEL vector
ff1_output_order(const struct wv_lanes *lanes, const struct group *group,
                 size_t v)
{
    vector params = from_fields(group, v, lanes->permutation, NULL);
    vector is_wide = -((64 - WV_PARAMS_BITS(params)) >> 63);

    return 0x0001020304050607 + (is_wide & 0x0404040404040404);
}

/* FFX only XORs, so its halves stay where its MAC wants them: in the block's
 * last bytes, most significant first. */
KERNEL vector
placed(vector half, enum cipher cipher)
{
    return cipher == FFX ? reversed(half) : half;
}

KERNEL void
run_feistel(struct wv_lanes *lanes, const struct group *group, size_t vectors,
            enum cipher cipher, size_t aes_rounds)
{
    const uint32_t params = (uint32_t)lanes->permutation[0];
    const int decrypt = WV_PARAMS_DECRYPT(params);
    const size_t rounds = cipher == FFX ? WV_PARAMS_FFX_ROUNDS(params)
                                        : wv_feistel_rounds(params);
    /* A round adds to one half what it makes from the other, and then they
     * trade places. Every count of rounds is even. */
    vector from[MAX_VECTORS], to[MAX_VECTORS], masks[2][MAX_VECTORS];
    /* The even and odd rounds' blocks, but for the half and the round's
     * number. FFX has one for both, and FF1 one for each round. */
    vector starts[2][MAX_VECTORS], orders[MAX_VECTORS];

    if (cipher == FFX)
        mac_tweaks(starts[0], lanes, group, vectors,
                   WV_PARAMS_TWEAK_BLOCKS(params));
    EACH_VECTOR
    {
        from[v] = placed(from_fields(group, v, lanes->halves[!decrypt], NULL),
                         cipher);
        to[v] = placed(from_fields(group, v, lanes->halves[decrypt], NULL),
                       cipher);
        for (size_t side = 0; side < 2; side++)
            masks[side][v] = placed(
                from_fields(group, v, lanes->masks[side], NULL), cipher);
        if (cipher == FF1)
            orders[v] = ff1_output_order(lanes, group, v);
        if (cipher == FF3_1)
            pair_from_keys(&starts[0][v], &starts[1][v], group, v,
                           offsetof(struct wv_schedule, whitening));
    }
#pragma GCC unroll 1
    for (size_t step = 0; step < rounds; step++) {
        size_t round = decrypt ? rounds - 1 - step : step;
        size_t whitening =
            offsetof(struct wv_schedule, whitening) + 16 * round;
        vector number =
            BROADCAST(cipher == FFX ? _mm_cvtsi64_si128((long long)round << 56)
                                    : _mm_set_epi32((int)round & ~1, 0, 0, 0));
        const vector *start = starts[cipher == FF3_1 && round & 1];
        const vector *mask = masks[round & 1];
        vector y[MAX_VECTORS];

        KEEP_IN_MEMORY(group);
        KEEP_IN_MEMORY(masks);
        EACH_VECTOR
        y[v] = cipher == FF1
                   ? reversed(from[v]) ^ from_keys(group, v, whitening)
                   : from[v] ^ start[v] ^ number;
        encrypt(y, group, vectors, aes_rounds);
        EACH_VECTOR
        y[v] = cipher == FF1 ? SHUFFLE(y[v], orders[v]) : y[v];
        if (cipher == FFX) {
            EACH_VECTOR
            y[v] = to[v] ^ (y[v] & mask[v]);
        } else if (decrypt) {
            EACH_VECTOR
            y[v] = (to[v] - y[v]) & mask[v];
        } else {
            EACH_VECTOR
            y[v] = (to[v] + y[v]) & mask[v];
        }
        EACH_VECTOR
        to[v] = from[v], from[v] = y[v];
    }
    EACH_PAIR
    {
        OF_PAIR(lanes->halves[!decrypt]) =
            UNPACK(lo, placed(from[v], cipher), placed(from[v + 1], cipher));
        OF_PAIR(lanes->halves[decrypt]) =
            UNPACK(lo, placed(to[v], cipher), placed(to[v + 1], cipher));
    }
}

KERNEL void
run_group(const uint32_t *slots, struct wv_lanes *lanes, size_t first,
          size_t vectors, enum cipher cipher, size_t aes_rounds)
{
    struct group group;

    group.first = first;
#pragma GCC unroll 32
    for (size_t i = 0; i < vectors * WIDTH; i++)
        group.keys[i] =
            (const char *)(slots + (lanes->permutation[first + i] >> 32));
    for (size_t v = 0; WIDTH > 1 && cipher != AES && v < vectors; v++) {
        for (size_t round = 1; round <= aes_rounds; round += 2)
            pair_from_keys(&group.round_keys[round][v],
                           &group.round_keys[round + 1][v], &group, v,
                           ROUND_KEY_AT(round));
    }
    if (cipher == AES)
        run_aes(lanes, &group, vectors);
    else
        run_feistel(lanes, &group, vectors, cipher, aes_rounds);
}

/* A group of two vectors waits for AES's latency, and takes nearly as long as
 * one of four. So ten vectors are split as six and four. */
KERNEL void
run_lanes(const uint32_t *slots, struct wv_lanes *lanes, size_t count,
          enum cipher cipher)
{
    size_t left = (count + 2 * WIDTH - 1) / (2 * WIDTH) * 2;

    for (size_t at = 0, vectors; left;
         at += vectors * WIDTH, left -= vectors) {
        vectors = left <= MAX_VECTORS ? left : left == 10 ? 6 : MAX_VECTORS;
        if (vectors == 8)
            run_group(slots, lanes, at, 8, cipher, WV_AES_128_ROUNDS);
        else if (vectors == 6)
            run_group(slots, lanes, at, 6, cipher, WV_AES_128_ROUNDS);
        else if (vectors == 4)
            run_group(slots, lanes, at, 4, cipher, WV_AES_128_ROUNDS);
        else
            run_group(slots, lanes, at, 2, cipher, WV_AES_128_ROUNDS);
    }
}

TARGET void
KERNEL_NAME(const uint32_t *slots, struct wv_lanes *lanes, size_t count)
{
    uint32_t params = (uint32_t)lanes->permutation[0];
    uint32_t aes_rounds = WV_PARAMS_AES_ROUNDS(params);

    if (WV_PARAMS_ENGINE(params) == WV_ENGINE_AES) {
        /* The groups are so short that the CPU overlaps them by itself. */
        for (size_t at = 0; at < count; at += 2 * WIDTH)
            run_group(slots, lanes, at, 2, AES, WV_AES_128_ROUNDS);
    } else if (WV_PARAMS_ENGINE(params) == WV_ENGINE_FFX) {
        run_lanes(slots, lanes, count, FFX);
    } else if (aes_rounds != WV_AES_128_ROUNDS) {
        /* Only experiments have other keys, so they get no unrolled copy. */
        for (size_t at = 0; at < count; at += WV_LANE_STEP)
            run_group(slots, lanes, at, WV_LANE_STEP / WIDTH,
                      WV_PARAMS_FF1(params) ? FF1 : FF3_1, aes_rounds);
    } else if (WV_PARAMS_FF1(params)) {
        run_lanes(slots, lanes, count, FF1);
    } else {
        run_lanes(slots, lanes, count, FF3_1);
    }
}
