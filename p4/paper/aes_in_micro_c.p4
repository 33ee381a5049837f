/* SPDX-License-Identifier: Apache-2.0
 *
 * LISPP with FF3-1 in P4 and AES in Micro-C (the paper's section 4.2.2). The
 * frame is resubmitted once for each round. */
#include "feistel.p4"

/* In firmware/nfp/paper/aes_in_micro_c.c. It sets meta.block's output. */
extern void wv_aes();

control ingress(inout headers_t hdr, inout metadata_t meta,
                inout standard_metadata_t standard_metadata)
{
    apply {
        WV_COUNT_PASS();
        if (WV_IS_FIRST_PASS) {
            begin_rounds.apply(hdr, meta.flow, standard_metadata);
        } else {
            begin_round.apply(meta.flow, meta.block, standard_metadata);
            wv_aes();
            end_round.apply(meta.flow, meta.block.out0, meta.block.out1);
        }

        if (HAS_MORE_ROUNDS(meta.flow)) {
            WV_RESUBMIT();
        } else {
            end_rounds.apply(hdr, meta.flow, standard_metadata);
        }
    }
}

V1Switch(parse_frame(), verify_no_checksum(), ingress(), egress(),
         compute_no_checksum(), deparse_frame()) main;
