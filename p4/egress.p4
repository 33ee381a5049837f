/* SPDX-License-Identifier: Apache-2.0
 *
 * The controls of v1model other than ingress, which every program shares. */
#ifndef WV_EGRESS_P4
#define WV_EGRESS_P4

control egress(inout headers_t hdr, inout metadata_t meta,
               inout standard_metadata_t standard_metadata)
{
    apply {
#if WV_MAC_COMMAND
        hdr.nfp_mac_eg_cmd.setValid();
        hdr.nfp_mac_eg_cmd = {0, 0, 0, 0};
#endif
    }
}

/* Checksums are updated incrementally, so they are neither verified nor
 * computed here. A checksum that arrives wrong leaves wrong. */
control verify_no_checksum(inout headers_t hdr, inout metadata_t meta)
{
    apply {}
}

control compute_no_checksum(inout headers_t hdr, inout metadata_t meta)
{
    apply {}
}

#endif
