/* SPDX-License-Identifier: Apache-2.0 */
#ifndef WV_SDK_PKTIO_H
#define WV_SDK_PKTIO_H

#include <nfp.h>

struct pktio_meta {
    unsigned int p_isl : 6, p_pnum : 10, : 2, p_len : 14;
    unsigned int p_is_split : 1, p_ctm_size : 2, p_muptr : 29;
    unsigned int p_offset;
};

extern WV_LMEM struct pktio_meta pkt;

#endif
