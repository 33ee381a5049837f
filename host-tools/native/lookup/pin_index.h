/* SPDX-License-Identifier: Apache-2.0
 *
 * Finds an endpoint's records in a pin log, whose format is in
 * docs/operating/archive.md. A record's number is its place in the file, so
 * the header is 0, which stands for none. */
#ifndef WV_PIN_INDEX_H
#define WV_PIN_INDEX_H

#include "lookup.h"
#include "wv_registers.h"

struct wv_pin_chain {
    uint32_t first;
    /* Each of its endpoints sets two bits, so most others need read no record.
     */
    uint32_t filter;
};

struct wv_pin_index {
    const struct wv_pin *records;
    struct wv_pin_chain *buckets; /* All 0 before the build. */
    uint32_t *next;               /* For each record. */
    uint32_t count; /* Of records, header included; also of buckets. */
    uint32_t by_outside, with_port;
};

WV_EXPORT void wv_pin_index_build(const struct wv_pin_index *index);

/* Returns the endpoint's next record after its record `number`, or its first
 * after 0. */
WV_EXPORT uint32_t wv_pin_index_next(const struct wv_pin_index *index,
                                     const struct wv_endpoint *endpoint,
                                     uint32_t number);

/* Sets the mark of each query whose endpoint has a record, and leaves the
 * other marks as they are. */
void wv_pin_index_mark(const struct wv_pin_index *index,
                       const struct wv_query *queries, uint8_t *marks,
                       size_t count);

#endif
