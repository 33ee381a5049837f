/* SPDX-License-Identifier: Apache-2.0 */
#include "lookup.h"

#include <string.h>

#include "burst.h"
#include "lispp/mapping.h"

static uint32_t
plan_query(struct wv_worker *worker, struct wv_job *job,
           const struct wv_query *query)
{
    job->endpoint = query->endpoint;
    job->ip.ipv6 = query->ipv6;
    job->ip.protocol = query->protocol;
    job->pool = wv_pool_find(worker, &job->endpoint, query->ipv6);
    if (!job->pool)
        return WV_REASON_NOT_POOL;
    return wv_lispp_choose(worker, job, query->inbound,
                           wv_transport_of(&job->ip), query->remote_port);
}

void
wv_lookup(struct wv_device *device, struct wv_query *queries, size_t count)
{
    struct wv_worker worker = wv_worker_of(device, 0);
    struct wv_job jobs[WV_BURST_SIZE] = {0};
    struct wv_lane *lanes[WV_BURST_SIZE];

    wv_bank_enter(&worker);
    for (size_t first = 0; first < count; first += WV_BURST_SIZE) {
        unsigned size = wv_lanes_within(count - first);
        unsigned translating = 0;

        for (unsigned i = 0; i < size; i++) {
            jobs[i].reason =
                plan_query(&worker, &jobs[i], &queries[first + i]);
            if (jobs[i].reason < WV_FIRST_PASSED)
                lanes[translating++] = &jobs[i].lane;
        }
        wv_burst_cipher(&worker, lanes, translating);
        for (unsigned i = 0; i < size; i++) {
            queries[first + i].endpoint = jobs[i].endpoint;
            queries[first + i].reason = jobs[i].reason;
        }
    }
    wv_bank_count_out(&worker);
}

WV_PER_CPU static void
permute_values(struct wv_worker *worker, uint32_t shape, uint32_t slot,
               uint32_t (*values)[4], size_t count)
{
    struct wv_lane storage[WV_MAX_LANES];
    struct wv_lane *lanes[WV_MAX_LANES];

    for (unsigned i = 0; i < WV_MAX_LANES; i++) {
        storage[i] = (struct wv_lane){.shape = shape, .slot = slot};
        lanes[i] = &storage[i];
    }
    for (size_t first = 0; first < count; first += WV_MAX_LANES) {
        unsigned size = wv_lanes_within(count - first);

        for (unsigned i = 0; i < size; i++)
            memcpy(storage[i].value, values[first + i], sizeof(*values));
        wv_permute_alike(worker, lanes, size);
        for (unsigned i = 0; i < size; i++)
            memcpy(values[first + i], storage[i].value, sizeof(*values));
    }
}

void
wv_permute_values(struct wv_device *device, uint32_t shape, uint32_t slot,
                  uint32_t (*values)[4], size_t count)
{
    struct wv_worker worker = wv_worker_of(device, 0);

    wv_bank_enter(&worker);
    permute_values(&worker, shape, slot, values, count);
    wv_bank_count_out(&worker);
}
