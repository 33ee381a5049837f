/* SPDX-License-Identifier: Apache-2.0
 *
 * Look-ups whose questions and answers are numpy's arrays. */
#ifndef WV_COLUMNS_H
#define WV_COLUMNS_H

#include <endian.h>
#include <string.h>

#include "pin_index.h"

/* Either may be null. */
struct wv_ends {
    void
        *addresses; /* A uint32_t each, or for IPv6 16 bytes as on the wire. */
    uint16_t *ports;
};

struct wv_columns {
    struct wv_query usual; /* Has whatever no array gives. */
    struct wv_ends asked, remote;
    const int64_t *seconds; /* For the audit log; it may be null. */
};

WV_INLINE void
wv_ends_read(struct wv_endpoint *endpoint, const struct wv_ends *ends,
             size_t row, uint32_t ipv6)
{
    if (ends->addresses && ipv6) {
        uint64_t halves[2];

        memcpy(halves, (uint8_t *)ends->addresses + row * sizeof(halves),
               sizeof(halves));
        wv_set_pair(endpoint->word, be64toh(halves[1]));
        wv_set_pair(endpoint->word + 2, be64toh(halves[0]));
    } else if (ends->addresses) {
        endpoint->word[0] = ((uint32_t *)ends->addresses)[row];
    }
    if (ends->ports)
        endpoint->word[WV_ENDPOINT_PORT] = ends->ports[row];
}

WV_INLINE void
wv_columns_read(struct wv_query *query, const struct wv_columns *columns,
                size_t row)
{
    *query = columns->usual;
    wv_ends_read(&query->endpoint, &columns->asked, row, columns->usual.ipv6);
    wv_ends_read(&query->remote, &columns->remote, row, columns->usual.ipv6);
}

/* Answers the `rows` by the device's keys alone. It writes the answers to
 * those rows of `found` or, if it `compares`, checks them against it.
 *
 * `rules` gets a number for each of `rows`: its pool's offset times
 * WV_REASON_COUNT, plus its reason. That is 0 if the row needs more than the
 * keys: `pins`, unless null, names its endpoint, or an address may be
 * IPv4-mapped, or `found` has another answer. */
WV_EXPORT void wv_lookup_rows(struct wv_device *device,
                              const struct wv_pin_index *pins,
                              const struct wv_columns *columns,
                              const int64_t *rows, size_t count,
                              const struct wv_ends *found, bool compares,
                              int64_t *rules);

#endif
