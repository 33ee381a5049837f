/* SPDX-License-Identifier: Apache-2.0
 *
 * The baseline engine: the LISPP paper's cipher, kept to reproduce and to
 * beat. */
#ifndef WV_BASELINE_H
#define WV_BASELINE_H

#include "crypto/baseline_ff3.h"
#include "platform.h"

WV_OUTLINE void
wv_baseline_permute(WV_LMEM struct wv_worker *worker,
                    WV_LMEM struct wv_block *block)
{
    wv_baseline_ff3(wv_schedule_at(worker, block->slot), block);
}

#endif
