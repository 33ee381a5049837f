/* SPDX-License-Identifier: Apache-2.0
 *
 * The extern of p4/paper/aes_in_micro_c.p4: one block of AES-128. */
#include "paper/keys.h"

#include "crypto/baseline_aes.h"

int
pif_plugin_wv_aes(EXTRACTED_HEADERS_T *headers, MATCH_DATA_T *data)
{
    struct wv_aes_state state;

    (void)data;
    state.c0 = pif_plugin_meta_get__block__in0(headers);
    state.c1 = pif_plugin_meta_get__block__in1(headers);
    state.c2 = pif_plugin_meta_get__block__in2(headers);
    state.c3 = pif_plugin_meta_get__block__in3(headers);
    state = wv_baseline_aes(state, wv_paper_key(headers), WV_AES_128_ROUNDS);
    /* A half has at most 64 bits, so FF3-1 reads no more. */
    pif_plugin_meta_set__block__out0(headers, state.c0);
    pif_plugin_meta_set__block__out1(headers, state.c1);
    return PIF_PLUGIN_RETURN_FORWARD;
}
