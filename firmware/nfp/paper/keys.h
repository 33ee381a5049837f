/* SPDX-License-Identifier: Apache-2.0
 *
 * The pools' key schedules, expanded by the build as in the LISPP paper.
 * host-tools/wireveil/card_tools/build/paper.py defines them, and the options.
 */
#ifndef WV_PAPER_KEYS_H
#define WV_PAPER_KEYS_H

#include <nfp.h>
#include <pif_plugin.h>

#include "dialect.h"
#include "wv_registers.h"

/* The start of each pool's struct wv_schedule: all that AES-128 reads. */
WV_PER_ENGINE const uint32_t
    wv_paper_schedules[][WV_SCHEDULE_AT_ROUND_KEYS + 4 * 11] = WV_KEY_WORDS;

/* Assumption `metadata-names`, here and for meta.block. */
WV_INLINE uint32_t
wv_paper_pool(EXTRACTED_HEADERS_T *headers)
{
    return pif_plugin_meta_get__flow__pool(headers) - 1;
}

WV_INLINE WV_LMEM const struct wv_schedule *
wv_paper_key(EXTRACTED_HEADERS_T *headers)
{
    return (WV_LMEM const struct wv_schedule *)
        wv_paper_schedules[wv_paper_pool(headers)];
}

#endif
