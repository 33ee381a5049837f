/* SPDX-License-Identifier: Apache-2.0
 *
 * Asks the data plane what it would do, without forwarding a packet. */
#ifndef WV_LOOKUP_H
#define WV_LOOKUP_H

#include "burst.h"

struct wv_query {
    uint32_t inbound;
    uint32_t ipv6;
    uint32_t protocol;
    struct wv_endpoint remote;
    struct wv_endpoint endpoint; /* Replaced, if the reason translates. */
    uint32_t reason;
    uint32_t pool; /* The offset of its record, or 0. */
};

/* Chooses the rule and returns its reason. The worker must be in a bank. */
uint32_t wv_plan_query(struct wv_worker *worker, struct wv_job *job,
                       const struct wv_query *query);

/* What the data plane makes of one packet. */
struct wv_explanation {
    struct wv_query query; /* Its ends are set only if `has_ends`. */
    struct wv_endpoint as_it_came;
    uint32_t has_ends;
    uint32_t quoted;
    uint32_t fragment;
};

/* It neither changes nor counts the packet. */
void wv_explain(struct wv_worker *worker, const struct wv_packet *packet,
                enum wv_direction direction,
                struct wv_explanation *explanation);

/* wv_explain() knows only LISPP. This puts another module's verdict in its
 * place, once the packet has run as the first of a burst. */
void wv_explain_as_run(const struct wv_burst *burst,
                       struct wv_explanation *explanation);

/* Answers each query in place, by the rules and engines that packets take. */
WV_EXPORT void wv_lookup(struct wv_device *device, struct wv_query *queries,
                         size_t count);

/* The same, for a worker that is in a bank. */
void wv_lookup_in_bank(struct wv_worker *worker, struct wv_query *queries,
                       size_t count);

/* Runs a cipher on values directly, without a pool's rules. */
WV_EXPORT void wv_permute_values(struct wv_device *device,
                                 struct wv_block *values, size_t count);

#endif
