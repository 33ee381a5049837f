/* SPDX-License-Identifier: Apache-2.0
 *
 * The extern of p4/paper/ff3_in_micro_c.p4: FF3-1, in either direction. */
#include "paper/keys.h"

#include "crypto/baseline_ff3.h"

#ifdef __NFP_LANG_MICROC
#define WV_PER_THREAD static __declspec(local_mem)
#endif

WV_PER_ENGINE const uint32_t wv_paper_params[] = WV_PARAMS_WORDS;
/* A thread yields at each read of CLS, so it needs a block of its own. */
WV_PER_THREAD struct wv_block wv_paper_block;

int
pif_plugin_wv_ff3(EXTRACTED_HEADERS_T *headers, MATCH_DATA_T *data)
{
    WV_LMEM uint32_t *value = wv_paper_block.value;

    (void)data;
    value[0] = pif_plugin_meta_get__block__in0(headers);
    value[1] = pif_plugin_meta_get__block__in1(headers);
    value[2] = pif_plugin_meta_get__block__in2(headers);
    value[3] = pif_plugin_meta_get__block__in3(headers);
    wv_paper_block.params = wv_paper_params[wv_paper_pool(headers)] |
                            pif_plugin_meta_get__flow__inbound(headers)
                                << WV_PARAMS_DECRYPT_SHIFT;
    wv_baseline_ff3(wv_paper_key(headers), &wv_paper_block);
    pif_plugin_meta_set__block__out0(headers, value[0]);
    pif_plugin_meta_set__block__out1(headers, value[1]);
    pif_plugin_meta_set__block__out2(headers, value[2]);
    pif_plugin_meta_set__block__out3(headers, value[3]);
    return PIF_PLUGIN_RETURN_FORWARD;
}
