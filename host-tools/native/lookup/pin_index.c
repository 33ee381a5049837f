/* SPDX-License-Identifier: Apache-2.0 */
#include "pin_index.h"

#include <string.h>

#include "engines/engines.h"

#define GOLDEN_RATIO 0x9e3779b97f4a7c15u

static struct wv_endpoint
key_of_record(const struct wv_pin_index *index, uint32_t number)
{
    const struct wv_pin *pin = &index->records[number];
    struct wv_endpoint key = {0};

    memcpy(key.word, pin->addresses[index->by_outside],
           sizeof(pin->addresses[0]));
    if (index->with_port)
        key.word[WV_ENDPOINT_PORT] =
            index->by_outside ? pin->ports & 0xffff : pin->ports >> 16;
    return key;
}

static struct wv_endpoint
key_of_query(const struct wv_pin_index *index, const struct wv_query *query)
{
    struct wv_endpoint key = query->endpoint;

    if (!index->with_port)
        key.word[WV_ENDPOINT_PORT] = 0;
    return key;
}

static uint64_t
hash_of(const struct wv_endpoint *key)
{
    uint64_t hash = 0;

    for (unsigned i = 0; i <= WV_ENDPOINT_PORT; i++)
        hash = (hash ^ hash >> 32 ^ key->word[i]) * GOLDEN_RATIO;
    return hash;
}

static struct wv_pin_chain *
bucket_of(const struct wv_pin_index *index, uint64_t hash)
{
    return &index->buckets[(hash >> 32) * index->count >> 32];
}

static uint32_t
filter_bits(uint64_t hash)
{
    return 1u << (hash >> 27 & 31) | 1u << (hash >> 22 & 31);
}

void
wv_pin_index_build(const struct wv_pin_index *index)
{
    /* Backwards, which leaves each chain in the order of the log. */
    for (uint32_t number = index->count - 1; number; number--) {
        struct wv_endpoint key = key_of_record(index, number);
        uint64_t hash = hash_of(&key);
        struct wv_pin_chain *bucket = bucket_of(index, hash);

        index->next[number] = bucket->first;
        bucket->first = number;
        bucket->filter |= filter_bits(hash);
    }
}

uint32_t
wv_pin_index_next(const struct wv_pin_index *index,
                  const struct wv_endpoint *endpoint, uint32_t number)
{
    number = number ? index->next[number]
                    : bucket_of(index, hash_of(endpoint))->first;
    for (; number; number = index->next[number]) {
        struct wv_endpoint key = key_of_record(index, number);

        if (!memcmp(&key, endpoint, sizeof(key)))
            break;
    }
    return number;
}

void
wv_pin_index_mark(const struct wv_pin_index *index,
                  const struct wv_query *queries, uint8_t *marks, size_t count)
{
    /* A long log's index is not in the cache, so a burst's misses overlap. */
    for (size_t first = 0; first < count; first += WV_MAX_BLOCKS) {
        struct wv_endpoint keys[WV_MAX_BLOCKS];
        uint64_t hashes[WV_MAX_BLOCKS];
        unsigned size = wv_blocks_within(count - first);

        for (unsigned i = 0; i < size; i++) {
            keys[i] = key_of_query(index, &queries[first + i]);
            hashes[i] = hash_of(&keys[i]);
            __builtin_prefetch(bucket_of(index, hashes[i]));
        }
        for (unsigned i = 0; i < size; i++) {
            if (!(filter_bits(hashes[i]) &
                  ~bucket_of(index, hashes[i])->filter))
                marks[first + i] |= wv_pin_index_next(index, &keys[i], 0) != 0;
        }
    }
}
