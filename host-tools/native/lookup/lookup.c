/* SPDX-License-Identifier: Apache-2.0 */
#include "lookup.h"

#include "engines/engines.h"
#include "lispp/mapping.h"
#include "lispp/steps.h"

uint32_t
wv_plan_query(struct wv_worker *worker, struct wv_job *job,
              const struct wv_query *query)
{
    job->endpoint = query->endpoint;
    job->remote = query->remote;
    job->ip.ipv6 = query->ipv6;
    job->ip.protocol = query->protocol;
    job->pool = wv_pool_find(worker, &job->endpoint, query->ipv6);
    if (!job->pool)
        return WV_REASON_NOT_POOL;
    return wv_lispp_choose(worker, job, query->inbound, query->ipv6,
                           wv_transport_of(&job->ip));
}

WV_INLINE void
walk(struct wv_worker *worker, struct wv_block **blocks, unsigned count)
{
    while (count) {
        unsigned walking = 0;

        wv_permute_blocks(worker, blocks, count);
        for (unsigned i = 0; i < count; i++) {
            struct wv_job *job = (struct wv_job *)blocks[i];

            if (!wv_lispp_settle(worker, job, job->ip.ipv6))
                blocks[walking++] = blocks[i];
        }
        count = walking;
    }
}

WV_PER_CPU __attribute__((flatten)) void
wv_lookup_in_bank(struct wv_worker *worker, struct wv_query *queries,
                  size_t count)
{
    struct wv_job jobs[WV_MAX_BLOCKS] = {0};
    struct wv_block *blocks[WV_MAX_BLOCKS];

    for (size_t first = 0; first < count; first += WV_MAX_BLOCKS) {
        unsigned size = wv_blocks_within(count - first);
        unsigned translating = 0;

        for (unsigned i = 0; i < size; i++) {
            jobs[i].reason =
                wv_plan_query(worker, &jobs[i], &queries[first + i]);
            if (WV_IS_TRANSLATED(jobs[i].reason))
                blocks[translating++] = &jobs[i].block;
        }
        walk(worker, blocks, translating);
        for (unsigned i = 0; i < size; i++) {
            queries[first + i].endpoint = jobs[i].endpoint;
            queries[first + i].reason = jobs[i].reason;
            queries[first + i].pool = jobs[i].pool;
        }
    }
}

void
wv_lookup(struct wv_device *device, struct wv_query *queries, size_t count)
{
    struct wv_worker worker = wv_worker_of(device, 0);

    wv_bank_enter(&worker, wv_generation(&worker));
    wv_lookup_in_bank(&worker, queries, count);
    wv_bank_count_out(&worker);
}

void
wv_explain(struct wv_worker *worker, const struct wv_packet *packet,
           enum wv_direction direction, struct wv_explanation *explanation)
{
    /* The remote port stays ~0 unless planning finds both endpoints. */
    struct wv_task task = {.packet = *packet,
                           .job.remote.word[WV_ENDPOINT_PORT] = ~0u};
    struct wv_job *job = &task.job;
    struct wv_block *block = &job->block;

    wv_bank_enter(worker, wv_generation(worker));
    job->reason = wv_burst_plan_one(worker, &task, direction);
    explanation->as_it_came = job->endpoint;
    walk(worker, &block, WV_IS_TRANSLATED(job->reason));
    wv_bank_count_out(worker);
    explanation->query = (struct wv_query){
        task.inbound,  job->ip.ipv6, job->ip.protocol, job->remote,
        job->endpoint, job->reason,  job->pool};
    explanation->quoted = job->form == WV_FORM_QUOTED;
    /* For an ICMP error that passes untranslated, the endpoint holds the
     * error's sender and not the quoted packet's end. */
    explanation->has_ends =
        job->remote.word[WV_ENDPOINT_PORT] != ~0u &&
        (!explanation->quoted || WV_IS_TRANSLATED(job->reason));
    explanation->fragment = job->ip.fragment;
}

void
wv_explain_as_run(const struct wv_burst *burst,
                  struct wv_explanation *explanation)
{
    uint32_t reason = burst->tasks->job.reason;

    if (reason != explanation->query.reason && reason != WV_QUEUED)
        *explanation = (struct wv_explanation){
            .query = {.inbound = burst->inbound & 1, .reason = reason}};
}

void
wv_permute_values(struct wv_device *device, struct wv_block *values,
                  size_t count)
{
    struct wv_worker worker = wv_worker_of(device, 0);
    struct wv_block *blocks[WV_MAX_BLOCKS];

    wv_bank_enter(&worker, wv_generation(&worker));
    for (size_t first = 0; first < count; first += WV_MAX_BLOCKS) {
        unsigned size = wv_blocks_within(count - first);

#pragma GCC unroll 8
        for (size_t i = 0; i < size; i++)
            blocks[i] = &values[first + i];
        wv_permute_blocks(&worker, blocks, size);
    }
    wv_bank_count_out(&worker);
}
