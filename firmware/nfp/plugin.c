/* SPDX-License-Identifier: Apache-2.0
 *
 * The externs of p4/wireveil.p4. nfp4build takes one C file, so this includes
 * all the rest. It has never been through nfcc: see docs/firmware.md. */
#include "options.h"

#include "generation.h"
#include "header_copy.h"
#include "lispp/commit.h"
#include "lispp/plan.h"
#include "stages.h"

WV_PER_THREAD struct wv_worker wv_worker = {0};
WV_PER_THREAD struct wv_packet wv_packet;
WV_PER_THREAD struct wv_job wv_job;

/* Returns the packet's reason. */
WV_INLINE uint32_t
wv_lispp_run(EXTRACTED_HEADERS_T *headers, uint32_t inbound)
{
    uint32_t reason;

    if (WV_UNLIKELY(!wv_worker.is_open))
        return WV_REASON_NO_CONFIGURATION;
    if (WV_UNLIKELY(!wv_headers_match(headers, &wv_packet)))
        return WV_REASON_PACKET_ACCESS;
    WV_STAGE_ENDS(WV_STAGE_ENTER);
    reason = wv_lispp_plan(&wv_worker, &wv_packet, &wv_job, inbound);
    WV_STAGE_ENDS(WV_STAGE_PLAN);
    if (WV_UNLIKELY(reason >= WV_FIRST_PASSED))
        return reason;
    for (;;) {
        if (WV_UNLIKELY(!wv_permute(&wv_worker, &wv_job.lane)))
            return WV_REASON_NO_CONFIGURATION;
        WV_STAGE_ENDS(WV_STAGE_CIPHER);
        if (WV_LIKELY(
                wv_lispp_finish(&wv_worker, &wv_packet, &wv_job, inbound)))
            break;
        WV_STAGE_ENDS(WV_STAGE_COMMIT);
    }
    wv_headers_store(headers, &wv_packet);
    WV_STAGE_ENDS(WV_STAGE_COMMIT);
    return reason;
}

int
pif_plugin_wv_lispp(EXTRACTED_HEADERS_T *headers, MATCH_DATA_T *data)
{
    uint32_t inbound = WV_METADATA(headers, inbound) != 0;
    uint32_t last_seen = wv_worker.generation;
    uint32_t reason;

    (void)data;
    WV_STAGES_BEGIN();
    if (WV_UNLIKELY(wv_bank_enter(&wv_worker, last_seen) != last_seen))
        wv_generation_begin(&wv_worker, &wv_job.lane);
    wv_packet.ethertype = WV_METADATA(headers, ethertype);
    wv_packet.network = WV_METADATA(headers, network);
    wv_packet_load(&wv_packet);
    reason = wv_lispp_run(headers, inbound);
    wv_bank_count_out(&wv_worker);
    wv_count(&wv_worker, inbound, reason, wv_packet.size);
    WV_STAGE_ENDS(WV_STAGE_LEAVE);
    return reason >= WV_FIRST_DROPPED ? PIF_PLUGIN_RETURN_DROP
                                      : PIF_PLUGIN_RETURN_FORWARD;
}
