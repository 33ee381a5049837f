/* SPDX-License-Identifier: Apache-2.0 */
#ifndef WV_SDK_PKT_H
#define WV_SDK_PKT_H

#include <nfp.h>

#define WV_SDK_CTM_BUFFER_SIZE 2048

extern __mem40 uint8_t wv_sdk_ctm_buffers[][WV_SDK_CTM_BUFFER_SIZE];

static __inline__ __attribute__((always_inline, unused)) __mem40 void *
pkt_ctm_ptr40(unsigned char island, unsigned int number, unsigned int offset)
{
    return wv_sdk_ctm_buffers[island + number] + offset;
}

#endif
