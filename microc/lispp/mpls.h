/* SPDX-License-Identifier: Apache-2.0
 *
 * A label does not say what it carries, and a VPN's reuses address space. So
 * only the operator's labels are translated, and only over a sound header. */
#ifndef WV_LISPP_MPLS_H
#define WV_LISPP_MPLS_H

#include "lispp/job.h"

/* The bank lists ranges as first and last, rising, and ends past any label. */
WV_INLINE uint32_t
wv_mpls_is_listed(WV_LMEM struct wv_worker *worker, uint32_t label)
{
    uint32_t range = wv_bank_word(worker, WV_BANK_AT_MPLS_LABELS);

    if (!range)
        return 0;
    while (label > wv_bank_word(worker, range + 1))
        range += 2;
    return label >= wv_bank_word(worker, range);
}

/* For a planned job, whose version and lengths are therefore right. */
WV_RARE uint32_t
wv_mpls_may_translate(WV_LMEM struct wv_worker *worker,
                      WV_LMEM struct wv_packet *packet,
                      WV_LMEM const struct wv_job *job)
{
    uint32_t at = job->link.at;
    uint32_t end = at + 4 * (wv_read8(packet, at) & 15);
    uint32_t sum = 0;

    if (!wv_mpls_is_listed(worker, job->link.label - 1))
        return 0;
    if (job->ip.ipv6)
        return 1;
    for (; at < end; at += 2)
        sum += wv_read16(packet, at);
    return wv_checksum_fold(sum) == 0xffff;
}

#endif
