/* SPDX-License-Identifier: Apache-2.0
 *
 * The per-site mapping. Its two stages each walk the cycles of FFX-A2. One
 * permutes the host bits, with the site as the tweak. The other permutes the
 * port, with the site and the inside host bits as the tweak; so it comes first
 * on the way out, and last on the way in. */
#ifndef WV_LISPP_SITE_H
#define WV_LISPP_SITE_H

#include "lispp/job.h"
#include "lispp/pool.h"

/* Other UDP may be STUN, which needs one endpoint for every remote. */
WV_INLINE uint32_t
wv_site_covers(uint32_t protocol, uint32_t remote_port)
{
    return protocol == WV_PROTOCOL_TCP ||
           (protocol == WV_PROTOCOL_UDP && remote_port == WV_SITE_UDP_PORT);
}

/* Puts the remote end's site in the tweak's first four words. */
WV_INLINE void
wv_site_find(WV_LMEM struct wv_worker *worker, WV_LMEM struct wv_job *job,
             uint32_t sites)
{
    uint32_t named = wv_bank_read(worker, sites + WV_SITES_AT_NAMED);
    uint32_t slot = named & ~WV_PLACES_ADDRESSES;
    uint32_t site =
        named ? wv_list_search(
                    worker, slot, 0, &job->remote,
                    wv_bank_read(worker, sites + WV_SITES_AT_ADDRESS_WORDS))
              : 0;
    uint32_t i;

    for (i = 0; i < WV_SITE_WORDS; i++)
        job->tweak[i] =
            site ? wv_slot_word(wv_slot_open(worker, slot),
                                WV_SITE_WORDS * site + i)
                 : job->remote.word[i] &
                       wv_bank_read(worker, sites + WV_SITES_AT_MASK + i);
}

/* Loads the block for one stage, from job->endpoint. */
WV_ONE_COPY void
wv_site_load(WV_LMEM struct wv_worker *worker, WV_LMEM struct wv_job *job,
             uint32_t inbound, uint32_t ipv6, uint32_t is_port)
{
    WV_LMEM const uint32_t *mask = wv_pool_at(worker, job->pool)->prefix.mask;
    WV_LMEM uint32_t *value = job->block.value;
    uint32_t at = wv_pool_tail(worker, job->pool, WV_POOL_TAIL_AT_SITES) +
                  (is_port ? WV_SITES_AT_PORT : WV_SITES_AT_ADDRESS);
    uint32_t i;

    for (i = 0; i < 4; i++)
        value[i] = job->tweak[4 + i] =
            ipv6 || !i ? job->endpoint.word[i] & ~mask[i] : 0;
    if (is_port)
        value[0] = job->endpoint.word[WV_ENDPOINT_PORT];
    job->block.params = wv_bank_read(worker, at + WV_PERMUTATION_AT_PARAMS) |
                        inbound << WV_PARAMS_DECRYPT_SHIFT;
    job->block.slot = wv_bank_read(worker, at + WV_PERMUTATION_AT_SLOT);
}

WV_INLINE uint32_t
wv_site_keeps_port(WV_LMEM struct wv_worker *worker,
                   WV_LMEM const struct wv_job *job)
{
    return wv_pool_keeps_port(worker, wv_pool_at(worker, job->pool),
                              job->endpoint.word[WV_ENDPOINT_PORT]);
}

/* Loads the first stage. A kept port has no stage of its own. */
WV_INLINE void
wv_site_begin(WV_LMEM struct wv_worker *worker, WV_LMEM struct wv_job *job,
              uint32_t inbound, uint32_t ipv6)
{
    wv_site_load(worker, job, inbound, ipv6,
                 !inbound && !wv_site_keeps_port(worker, job));
}

/* Takes the block's value as the host bits, if that address is allowed. */
WV_INLINE uint32_t
wv_site_take_address(WV_LMEM struct wv_worker *worker,
                     WV_LMEM struct wv_job *job, uint32_t ipv6)
{
    WV_LMEM const struct wv_pool *pool = wv_pool_at(worker, job->pool);
    WV_LMEM const uint32_t *value = job->block.value;
    uint32_t i;

    /* A pool with fewer than 8 host bits is a part of the cipher's domain. */
    if (value[0] & pool->prefix.mask[0])
        return 0;
    for (i = 0; i < 4; i++)
        job->endpoint.word[i] = pool->prefix.network[i] | value[i];
    return wv_pool_allows(worker, pool, &job->endpoint, ipv6, WV_NO_SERVICE);
}

/* Takes a stage's result. Returns 1 once both stages are done, having loaded
 * the first again: an exempt service may have that endpoint, and then the walk
 * goes on. */
WV_ONE_COPY uint32_t
wv_site_settle(WV_LMEM struct wv_worker *worker, WV_LMEM struct wv_job *job,
               uint32_t ipv6)
{
    uint32_t inbound = WV_PARAMS_DECRYPT(job->block.params);
    uint32_t was_port = WV_PARAMS_TWEAK_BLOCKS(job->block.params) == 2;

    if (was_port)
        job->endpoint.word[WV_ENDPOINT_PORT] = job->block.value[0];
    if (was_port ? wv_site_keeps_port(worker, job)
                 : !wv_site_take_address(worker, job, ipv6))
        return 0;
    if (was_port ? !inbound : inbound && !wv_site_keeps_port(worker, job)) {
        wv_site_load(worker, job, inbound, ipv6, !was_port);
        return 0;
    }
    wv_site_begin(worker, job, inbound, ipv6);
    return 1;
}

#endif
