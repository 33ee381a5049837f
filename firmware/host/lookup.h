/* SPDX-License-Identifier: Apache-2.0
 *
 * The data plane's answers without a packet. */
#ifndef WV_LOOKUP_H
#define WV_LOOKUP_H

#include "crypto/feistel.h"
#include "endpoint.h"

struct wv_query {
    uint32_t inbound;
    uint32_t ipv6;
    uint32_t protocol;
    uint32_t remote_port;
    struct wv_endpoint endpoint; /* Replaced, if the reason translates. */
    uint32_t reason;
};

/* Answers each query in place, by the rules and engines that packets take. */
WV_EXPORT void wv_lookup(struct wv_device *device, struct wv_query *queries,
                         size_t count);

/* Permutes values with no pool around them. */
WV_EXPORT void wv_permute_values(struct wv_device *device,
                                 struct wv_lane *values, size_t count);

#endif
