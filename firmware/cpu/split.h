/* SPDX-License-Identifier: Apache-2.0
 *
 * The frames that a burst's packets were split into. Such a packet becomes its
 * own last part, and is routed and counted as any other. Its earlier parts lie
 * here, from their IP headers on. They leave just before it, by its port and
 * with its link header; if it is dropped, so are they. */
#ifndef WV_SPLIT_H
#define WV_SPLIT_H

#include "engines/engines.h"

/* For each part to grow into, before and behind. */
#define WV_SPLIT_ROOM 64
/* Enough for the longest packet in parts of the least size; or for it whole,
 * and again in parts of 1,500 bytes or more. */
#define WV_SPLIT_BYTES_PER_PACKET (160u << 10)

struct wv_parts {
    const uint8_t *first;
    uint32_t count, size, stride;
};

/* Only the pages that are used take memory. */
struct wv_split {
    size_t used;
    struct wv_parts of_task[WV_MAX_BLOCKS];
    uint8_t bytes[WV_MAX_BLOCKS * WV_SPLIT_BYTES_PER_PACKET];
};

/* Memory that lasts until the next burst. */
WV_INLINE uint8_t *
wv_split_take(struct wv_split *split, size_t size)
{
    split->used += size;
    return split->bytes + split->used - size;
}

WV_INLINE const uint8_t *
wv_part(const struct wv_parts *parts, uint32_t number)
{
    return parts->first + (size_t)number * parts->stride;
}

#endif
