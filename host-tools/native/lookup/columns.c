/* SPDX-License-Identifier: Apache-2.0 */
#include "columns.h"

#include "engines/engines.h"

WV_INLINE void
write_end(const struct wv_ends *ends, size_t row, const struct wv_query *query)
{
    const uint32_t *word = query->endpoint.word;

    if (query->ipv6) {
        uint64_t halves[] = {htobe64(wv_pair(word + 2)),
                             htobe64(wv_pair(word))};

        memcpy((uint8_t *)ends->addresses + row * sizeof(halves), halves,
               sizeof(halves));
    } else {
        ((uint32_t *)ends->addresses)[row] = word[0];
    }
    if (ends->ports)
        ends->ports[row] = (uint16_t)word[WV_ENDPOINT_PORT];
}

WV_INLINE bool
has_end(const struct wv_ends *ends, size_t row, const struct wv_query *query)
{
    struct wv_endpoint stored = query->endpoint;

    wv_ends_read(&stored, ends, row, query->ipv6);
    return !memcmp(&stored, &query->endpoint, sizeof(stored));
}

WV_INLINE bool
may_be_ipv4_mapped(const struct wv_columns *columns,
                   const struct wv_query *query)
{
    return query->ipv6 &&
           (!wv_pair(query->endpoint.word + 2) ||
            (columns->remote.addresses && !wv_pair(query->remote.word + 2)));
}

void
wv_lookup_rows(struct wv_device *device, const struct wv_pin_index *pins,
               const struct wv_columns *columns, const int64_t *rows,
               size_t count, const struct wv_ends *found, bool compares,
               int64_t *rules)
{
    struct wv_worker worker = wv_worker_of(device, 0);
    struct wv_query queries[4 * WV_MAX_BLOCKS];
    uint8_t needs_more[sizeof(queries) / sizeof(*queries)];

    wv_bank_enter(&worker, wv_generation(&worker));
    for (size_t size; count; count -= size, rows += size, rules += size) {
        size = count < sizeof(needs_more) ? count : sizeof(needs_more);
        for (size_t i = 0; i < size; i++)
            wv_columns_read(&queries[i], columns, (size_t)rows[i]);
        /* A loop of its own, or its loads would wait for those stores. */
        for (size_t i = 0; i < size; i++)
            needs_more[i] = may_be_ipv4_mapped(columns, &queries[i]);
        if (pins)
            wv_pin_index_mark(pins, queries, needs_more, size);
        wv_lookup_in_bank(&worker, queries, size);
        for (size_t i = 0; i < size; i++) {
            const struct wv_query *query = &queries[i];

            if (compares)
                needs_more[i] |= !has_end(found, (size_t)rows[i], query);
            else
                write_end(found, (size_t)rows[i], query);
            rules[i] = needs_more[i] ? 0
                                     : (int64_t)query->pool * WV_REASON_COUNT +
                                           query->reason;
        }
    }
    wv_bank_count_out(&worker);
}
