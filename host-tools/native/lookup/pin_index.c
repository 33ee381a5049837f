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

static uint32_t *
first_of_key(const struct wv_pin_index *index, const struct wv_endpoint *key)
{
    uint64_t hash = 0;

    for (unsigned i = 0; i <= WV_ENDPOINT_PORT; i++)
        hash = (hash ^ hash >> 32 ^ key->word[i]) * GOLDEN_RATIO;
    return &index->first[(hash >> 32) * index->count >> 32];
}

void
wv_pin_index_build(const struct wv_pin_index *index)
{
    /* Backwards, which leaves each chain in the order of the log. */
    for (uint32_t number = index->count - 1; number; number--) {
        struct wv_endpoint key = key_of_record(index, number);
        uint32_t *first = first_of_key(index, &key);

        index->next[number] = *first;
        *first = number;
    }
}

uint32_t
wv_pin_index_next(const struct wv_pin_index *index,
                  const struct wv_endpoint *endpoint, uint32_t number)
{
    number = number ? index->next[number] : *first_of_key(index, endpoint);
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
    /* A long log is not in the cache, so a burst takes each step of its chains
     * together, and their misses overlap. */
    for (size_t first = 0; first < count; first += WV_MAX_BLOCKS) {
        struct wv_endpoint keys[WV_MAX_BLOCKS];
        uint32_t numbers[WV_MAX_BLOCKS];
        uint8_t searching[WV_MAX_BLOCKS];
        unsigned left = wv_blocks_within(count - first);

        for (unsigned i = 0; i < left; i++) {
            keys[i] = key_of_query(index, &queries[first + i]);
            numbers[i] = *first_of_key(index, &keys[i]);
            searching[i] = (uint8_t)i;
        }
        while (left) {
            unsigned going_on = 0;

            for (unsigned i = 0; i < left; i++) {
                __builtin_prefetch(&index->records[numbers[i]]);
                __builtin_prefetch(&index->next[numbers[i]]);
                numbers[going_on] = numbers[i];
                searching[going_on] = searching[i];
                going_on += numbers[i] != 0;
            }
            left = going_on;
            for (unsigned i = 0; i < left; i++) {
                struct wv_endpoint key = key_of_record(index, numbers[i]);

                marks[first + searching[i]] |=
                    !memcmp(&key, &keys[searching[i]], sizeof(key));
                numbers[i] = index->next[numbers[i]];
            }
        }
    }
}
