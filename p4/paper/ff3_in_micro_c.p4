/* SPDX-License-Identifier: Apache-2.0
 *
 * LISPP with all of FF3-1 in Micro-C (the paper's section 4.2.3). The cipher
 * is the `baseline` engine's. The packet rules are those of the other two
 * programs here, so that the three differ in nothing else. */
#include "endpoint.p4"

/* In firmware/nfp/paper/ff3_in_micro_c.c. It sets meta.block's output. */
extern void wv_ff3();

control ingress(inout headers_t hdr, inout metadata_t meta,
                inout standard_metadata_t standard_metadata)
{
    apply {
        bit<128> value;

        WV_COUNT_PASS();
        admit.apply(hdr, meta.flow, standard_metadata, value);
        meta.block.in0 = value[31:0];
        meta.block.in1 = value[63:32];
        meta.block.in2 = value[95:64];
        meta.block.in3 = value[127:96];
        wv_ff3();
        value = meta.block.out3 ++ meta.block.out2 ++ meta.block.out1 ++
                meta.block.out0;
        deliver.apply(hdr, meta.flow, standard_metadata, value);
    }
}

V1Switch(parse_frame(), verify_no_checksum(), ingress(), egress(),
         compute_no_checksum(), deparse_frame()) main;
