/* SPDX-License-Identifier: Apache-2.0
 *
 * A feed worker is one feed's state on one core. Only the anonymity sets are
 * shared between cores. */
#ifndef MON_FEED_WORKER_H
#define MON_FEED_WORKER_H

#include <libpsl.h>

#include "anonymity_sets.h"
#include "assembly.h"
#include "clients.h"
#include "counters.h"
#include "cryptopan.h"
#include "flow.h"
#include "headers.h"

struct mon_feed {
    struct mon_policy policy;
    struct mon_clients clients;
    struct mon_anonymity_sets *sets;
    const struct mon_hash_secret *secret;
    const psl_ctx_t *suffixes;
    bool has_mirrors;
};

struct mon_feed_worker {
    struct mon_feed feed;
    struct mon_counters counters;
    struct mon_table flows, assemblies;
    struct mon_crypto crypto;
    struct mon_cryptopan cryptopan;
    uint8_t scratch[MON_MAX_MESSAGE];
};

/* One packet, while a feed worker handles it. */
struct mon_context {
    struct mon_feed_worker *worker;
    const struct mon_headers *headers;
    struct mon_flow *flow; /* NULL if there was no room, or no need. */
    uint32_t second;
    uint32_t uncounted_bytes; /* Not yet added to a flow's counters. */
    uint8_t role[2];
};

/* `size` bytes were written. The length fields claim `cut` more, which were
 * left out. */
struct mon_extent {
    uint32_t size, cut;
};

WV_INLINE bool
mon_has_option(const struct mon_context *ctx, enum mon_option option)
{
    return ctx->worker->feed.policy.options & option;
}

WV_INLINE struct mon_flow *
mon_flow_find(const struct mon_context *ctx, uint64_t id)
{
    return mon_table_find_live(&ctx->worker->flows, id, ctx->second);
}

/* Starts a flow, replacing any with that `id`. Returns NULL if the table is
 * full. */
WV_OUTLINE struct mon_flow *
mon_flow_start(const struct mon_context *ctx, uint64_t id, uint32_t life)
{
    struct mon_feed_worker *worker = ctx->worker;
    struct mon_flow *flow = mon_table_find(&worker->flows, id);

    if (!flow)
        flow = mon_table_add(&worker->flows, id, ctx->second, true);
    if (!flow) {
        mon_add(&worker->counters.no_room_for_flow, 1);
        return NULL;
    }
    memset((uint8_t *)flow + sizeof(flow->entry), 0,
           sizeof(*flow) - sizeof(flow->entry));
    flow->entry.expires = ctx->second + life;
    return flow;
}

#endif
