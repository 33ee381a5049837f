/* SPDX-License-Identifier: Apache-2.0
 *
 * The front end: it parses a frame, filters it, calls the Micro-C plugin and
 * chooses the egress port. No rule can forward a frame past the plugin.
 *
 * A table's look-up reads EMEM, so the ports are constants, and a table exists
 * only for filters or multicast. tables/wireveil_tables/p4_rules.py sets the
 * constants and fills the tables. */
#include <core.p4>
#include <v1model.p4>

#include "target.p4"

#include "parser.p4"

#include "egress.p4"

/* The plugin edits the headers and may drop the frame. The compiler does not
 * know that, and folds constants across the call. So code after the call may
 * read only fields that P4 never assigns. */
extern void wv_pipeline();

/* The keys of a frame that has no Ethernet header, or no IP header. */
const bit<32> ETHERTYPE_NONE = 0xffff;
#if WV_FILTERS
const bit<32> PROTOCOL_NONE = 0x100;
#endif

control ingress(inout headers_t hdr, inout metadata_t meta,
                inout standard_metadata_t standard_metadata)
{
    action discard() {
        WV_MARK_TO_DROP();
        exit;
    }

#if WV_FILTERS
    action admit() {}

    table filters {
        key = {
            meta.wv.ethertype: ternary;
            meta.filter.protocol: ternary;
        }
        actions = {
            admit;
            discard;
        }
        default_action = discard();
        size = 128;
    }
#endif

#if WV_PORTS > 2
    action multicast(bit<16> group) {
        standard_metadata.WV_MULTICAST_GROUP = group;
    }

    table fan_out {
        key = {
            meta.wv.egress: exact;
        }
        actions = {
            multicast;
            discard;
        }
        default_action = discard();
        size = 16;
    }
#endif

    apply {
        if (standard_metadata.ingress_port == WV_PORT0) {
            meta.wv.inbound = 0;
            standard_metadata.egress_spec = WV_PORT1;
        } else if (standard_metadata.ingress_port == WV_PORT1) {
            meta.wv.inbound = 1;
            standard_metadata.egress_spec = WV_PORT0;
#if WV_PORTS > 2
        /* These have no opposite port. The plugin chooses the egress. */
        } else if (standard_metadata.ingress_port == WV_PORT2) {
            meta.wv.inbound = 2;
            standard_metadata.egress_spec = WV_PORT2;
#endif
#if WV_PORTS > 3
        } else if (standard_metadata.ingress_port == WV_PORT3) {
            meta.wv.inbound = 3;
            standard_metadata.egress_spec = WV_PORT3;
#endif
        } else {
            discard();
        }

        if (hdr.inner_vlan.isValid()) {
            meta.wv.ethertype = (bit<32>)hdr.inner_vlan.ethertype;
            meta.wv.network = 22;
        } else if (hdr.outer_vlan.isValid()) {
            meta.wv.ethertype = (bit<32>)hdr.outer_vlan.ethertype;
            meta.wv.network = 18;
        } else if (hdr.ethernet.isValid()) {
            meta.wv.ethertype = (bit<32>)hdr.ethernet.ethertype;
            meta.wv.network = 14;
        } else {
            meta.wv.ethertype = ETHERTYPE_NONE;
            meta.wv.network = 0;
        }

#if WV_FILTERS
        if (hdr.ipv4.isValid()) {
            meta.filter.protocol = (bit<32>)hdr.ipv4.protocol;
        } else if (hdr.ipv6.isValid()) {
            meta.filter.protocol = (bit<32>)hdr.ipv6.next_header;
        } else {
            meta.filter.protocol = PROTOCOL_NONE;
        }
        filters.apply();
#endif

        wv_pipeline();

#if WV_FANS_OUT
        if (meta.wv.egress == 1) {
            standard_metadata.egress_spec = WV_PORT0;
        } else if (meta.wv.egress == 2) {
            standard_metadata.egress_spec = WV_PORT1;
#if WV_PORTS > 2
        } else if (meta.wv.egress == 4) {
            standard_metadata.egress_spec = WV_PORT2;
#endif
#if WV_PORTS > 3
        } else if (meta.wv.egress == 8) {
            standard_metadata.egress_spec = WV_PORT3;
#endif
        } else {
#if WV_PORTS > 2
            fan_out.apply();
#else
            discard();
#endif
        }
#endif
    }
}

V1Switch(parse_frame(), verify_no_checksum(), ingress(), egress(),
         compute_no_checksum(), deparse_frame()) main;
