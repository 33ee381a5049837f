/* SPDX-License-Identifier: Apache-2.0 */
#ifndef WV_SDK_PIF_COMMON_H
#define WV_SDK_PIF_COMMON_H

#include <nfp.h>

struct pif_pkt_info {
    __mem40 uint8_t *pkt_buf;
    unsigned int pkt_num, pkt_len, split, ctm_size, muptr;
};

extern WV_LMEM struct pif_pkt_info pif_pkt_info_global;

/* How far the frame starts into its CTM buffer. */
#define PIF_PKT_SOP(buffer, number) ((uint32_t)(uint64_t)(buffer)&2047)

#endif
