/* SPDX-License-Identifier: Apache-2.0 */
#include "engines.h"

#include "batch.h"
#include "crypto/permute.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

static enum wv_vector_unit vector_unit;

__attribute__((constructor)) static void
find_vector_unit(void)
{
#ifdef __x86_64__
    unsigned eax, ebx, ecx, edx;

    __builtin_cpu_init();
    if (!__builtin_cpu_supports("aes") || !__builtin_cpu_supports("ssse3"))
        return;
    vector_unit = WV_AES_NI;
    if (__builtin_cpu_supports("avx2") &&
        __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && (ecx & bit_VAES))
        vector_unit = WV_VAES;
#endif
}

enum wv_vector_unit
wv_vector_unit(void)
{
    return vector_unit;
}

/* Written so that the compiler vectorizes the loop around it. */
WV_INLINE uint64_t
reverse(uint64_t x, uint32_t width)
{
    x = (x >> 1 & 0x5555555555555555) | (x & 0x5555555555555555) << 1;
    x = (x >> 2 & 0x3333333333333333) | (x & 0x3333333333333333) << 2;
    x = (x >> 4 & 0x0f0f0f0f0f0f0f0f) | (x & 0x0f0f0f0f0f0f0f0f) << 4;
    return __builtin_bswap64(x) >> (64 - width);
}

/* The values of a batch, in 64-bit columns. */
struct columns {
    _Alignas(64) uint64_t low[WV_MAX_LANES];
    uint64_t high[WV_MAX_LANES];
};

/* wv_feistel_cut() for all lanes. */
WV_INLINE void
cut(struct wv_batch *batch, const struct columns *values, unsigned count)
{
    uint32_t left_bits = wv_left_bits(batch->shape);
    uint32_t right_bits = wv_right_bits(batch->shape);
    uint32_t ff1 = WV_SHAPE_FF1(batch->shape);

    for (unsigned i = 0; i < count; i++) {
        uint64_t right = values->low[i];
        uint64_t left = right >> 1 >> (right_bits - 1) |
                        values->high[i] << (64 - right_bits);

        batch->left[i] =
            ff1 ? left & wv_mask(left_bits) : reverse(left, left_bits);
        batch->right[i] =
            ff1 ? right & wv_mask(right_bits) : reverse(right, right_bits);
    }
}

WV_INLINE void
join(const struct wv_batch *batch, struct columns *values, unsigned count)
{
    uint32_t bits = WV_SHAPE_BITS(batch->shape);
    uint32_t left_bits = wv_left_bits(batch->shape);
    uint32_t right_bits = wv_right_bits(batch->shape);
    uint32_t ff1 = WV_SHAPE_FF1(batch->shape);
    uint64_t low_stays = bits < 64 ? ~wv_mask(bits) : 0;
    uint64_t high_stays = bits > 64 ? ~wv_mask(bits - 64) : ~0ull;

    for (unsigned i = 0; i < count; i++) {
        uint64_t left = batch->left[i];
        uint64_t right = batch->right[i];

        if (!ff1) {
            left = reverse(left, left_bits);
            right = reverse(right, right_bits);
        }
        values->low[i] = (values->low[i] & low_stays) |
                         left << 1 << (right_bits - 1) | right;
        values->high[i] =
            (values->high[i] & high_stays) | left >> (64 - right_bits);
    }
}

static void
vector_rounds(struct wv_batch *batch)
{
#ifdef __x86_64__
    unsigned first = 0;

    if (vector_unit == WV_VAES) {
        unsigned sharing = 1;

        while (sharing < batch->count && batch->slot[sharing] == *batch->slot)
            sharing++;
        if (sharing == batch->count)
            first = wv_vaes_rounds(batch, first);
    }
    wv_aes_ni_rounds(batch, first);
#else
    (void)batch;
#endif
}

WV_PER_CPU static void
permute_batch(struct wv_worker *worker, struct wv_lane *const *lanes,
              unsigned count)
{
    unsigned padded = (count + WV_BATCH_STEP - 1) & -WV_BATCH_STEP;
    struct columns values;
    struct wv_batch batch;

    batch.shape = lanes[0]->shape;
    batch.count = count;
    for (unsigned i = 0; i < count; i++) {
        values.low[i] = ((wv_word_pair *)lanes[i]->value)[0];
        values.high[i] = ((wv_word_pair *)lanes[i]->value)[1];
        batch.slot[i] = worker->slots + lanes[i]->slot;
    }
    for (unsigned i = count; i < padded; i++) {
        batch.left[i] = batch.right[i] = 0;
        batch.slot[i] = worker->slots + lanes[0]->slot;
    }
    cut(&batch, &values, count);
    if (WV_SHAPE_ENGINE(batch.shape) == WV_ENGINE_VECTOR)
        vector_rounds(&batch);
    else
        wv_round_table_rounds(&batch);
    join(&batch, &values, count);
    for (unsigned i = 0; i < count; i++) {
        ((wv_word_pair *)lanes[i]->value)[0] = values.low[i];
        ((wv_word_pair *)lanes[i]->value)[1] = values.high[i];
    }
}

void
wv_permute_alike(struct wv_worker *worker, struct wv_lane *const *lanes,
                 unsigned count)
{
    uint32_t engine = WV_SHAPE_ENGINE(lanes[0]->shape);

    if ((engine == WV_ENGINE_ROUND_TABLE && count > 1) ||
        (engine == WV_ENGINE_VECTOR && vector_unit)) {
        permute_batch(worker, lanes, count);
        return;
    }
    for (unsigned i = 0; i < count; i++)
        wv_permute(worker, lanes[i]);
}

void
wv_permute_lanes(struct wv_worker *worker, struct wv_lane **lanes,
                 unsigned count)
{
    while (count) {
        uint32_t shape = lanes[0]->shape;
        unsigned alike = 1;

        while (alike < count && lanes[alike]->shape == shape)
            alike++;
        for (unsigned i = alike + 1; i < count; i++) {
            struct wv_lane *lane = lanes[i];

            lanes[i] = lanes[alike];
            lanes[alike] = lane;
            alike += lane->shape == shape;
        }
        wv_permute_alike(worker, lanes, alike);
        lanes += alike;
        count -= alike;
    }
}
