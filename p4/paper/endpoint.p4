/* SPDX-License-Identifier: Apache-2.0
 *
 * The `paper` mapping's packet rules: which frames are translated, and how
 * host bits ++ port leave the headers and return to them.
 *
 * Only whole TCP and UDP packets are read. Any other frame might hold a pool's
 * address, in a quote or behind another header, so it is dropped. */
#ifndef WV_PAPER_ENDPOINT_P4
#define WV_PAPER_ENDPOINT_P4

#include "program.p4"

const bit<16> FRAGMENT_OFFSET_OR_MORE = 0x3fff;

#define IPV6_ADDRESS(end)                                                     \
    (hdr.ipv6.end##0 ++ hdr.ipv6.end##1 ++ hdr.ipv6.end##2 ++ hdr.ipv6.end##3)
#define SET_IPV6_ADDRESS(end, address)                                        \
    hdr.ipv6.end##0 = address[127:96];                                        \
    hdr.ipv6.end##1 = address[95:64];                                         \
    hdr.ipv6.end##2 = address[63:32];                                         \
    hdr.ipv6.end##3 = address[31:0]

/* The subscriber's end: an outbound source, or an inbound destination. */
control read_endpoint(in headers_t hdr, in bit<32> inbound,
                      out bit<128> address, out bit<16> port)
{
    apply {
        if (inbound == 0) {
            if (hdr.ipv4.isValid()) {
                address = (bit<128>)hdr.ipv4.source;
            } else {
                address = IPV6_ADDRESS(source);
            }
            if (hdr.tcp.isValid()) {
                port = hdr.tcp.source_port;
            } else {
                port = hdr.udp.source_port;
            }
        } else {
            if (hdr.ipv4.isValid()) {
                address = (bit<128>)hdr.ipv4.destination;
            } else {
                address = IPV6_ADDRESS(destination);
            }
            if (hdr.tcp.isValid()) {
                port = hdr.tcp.destination_port;
            } else {
                port = hdr.udp.destination_port;
            }
        }
    }
}

/* Drops all but whole TCP and UDP packets. The parser has already left out
 * those with IPv4 options or IPv6 extension headers. */
control require_transport(in headers_t hdr,
                          inout standard_metadata_t standard_metadata)
{
    apply {
        bit<32> least = 0; /* The least and most that IP's payload may be. */
        bit<32> most = standard_metadata.packet_length - 14;
        bit<32> payload;

        if (hdr.tcp.isValid()) {
            least = 20;
        } else if (hdr.udp.isValid()) {
            least = 8;
        } else WV_DISCARD()

        if (hdr.inner_vlan.isValid()) {
            most = most - 8;
        } else if (hdr.outer_vlan.isValid()) {
            most = most - 4;
        }

        if (hdr.ipv4.isValid()) {
            /* A length under 20 wraps round, and so is too long. */
            payload = (bit<32>)hdr.ipv4.length - 20;
            most = most - 20;
            if ((hdr.ipv4.fragment & FRAGMENT_OFFSET_OR_MORE) != 0)
                WV_DISCARD()
        } else {
            payload = (bit<32>)hdr.ipv6.length;
            most = most - 40;
            if (hdr.ipv6.version_class_label[31:28] != 6)
                WV_DISCARD()
        }
        if (payload < least || payload > most)
            WV_DISCARD()
    }
}

#define SEND_TO_OPPOSITE_PORT()                                               \
    if (flow.inbound == 0) {                                                  \
        standard_metadata.egress_spec = WV_PORT1;                             \
    } else {                                                                  \
        standard_metadata.egress_spec = WV_PORT0;                             \
    }

#define FIND_POOL(number, family, prefix, host_bits, even, odd)               \
    if (version == family && address[127:host_bits] == prefix) {              \
        flow.pool = number;                                                   \
        value = (bit<128>)(address[host_bits - 1:0] ++ port);                 \
    } else

/* For a frame's first pass. It returns only if the frame is a pool's, and any
 * other is dropped or sent on here. */
control admit(in headers_t hdr, inout flow_t flow,
              inout standard_metadata_t standard_metadata, out bit<128> value)
{
    apply {
        bit<32> version = 6;
        bit<128> address;
        bit<16> port;

        value = 0;
        if (standard_metadata.ingress_port == WV_PORT0) {
            flow.inbound = 0;
        } else if (standard_metadata.ingress_port == WV_PORT1) {
            flow.inbound = 1;
        } else WV_DISCARD()
        require_transport.apply(hdr, standard_metadata);

        if (hdr.ipv4.isValid()) {
            version = 4;
        }
        read_endpoint.apply(hdr, flow.inbound, address, port);
        WV_POOLS(FIND_POOL) {
            SEND_TO_OPPOSITE_PORT()
            exit;
        }
    }
}

#define HALF_WORDS(x, at) ((bit<32>)x[at + 31:at + 16] + (bit<32>)x[at + 15:at])
#define ADDRESS_SUM(x)                                                        \
    (HALF_WORDS(x, 0) + HALF_WORDS(x, 32) + HALF_WORDS(x, 64) +               \
     HALF_WORDS(x, 96))

#define REPLACE_HOST(number, family, prefix, host_bits, even, odd)            \
    if (flow.pool == number) {                                                \
        address[host_bits - 1:0] = value[host_bits + 15:16];                  \
    }

/* For a frame's last pass. `value` is the new host bits ++ port. */
control deliver(inout headers_t hdr, in flow_t flow,
                inout standard_metadata_t standard_metadata, in bit<128> value)
{
    /* RFC 1624, equation 3: `change` is the sum of ~m + m'. */
    action adjust(inout bit<16> checksum, in bit<32> change) {
        bit<32> sum = (bit<32>)(~checksum) + change;

        sum = HALF_WORDS(sum, 0);
        checksum = ~(sum[31:16] + sum[15:0]);
    }

    apply {
        bit<128> address;
        bit<128> inverted;
        bit<16> port;
        bit<32> address_change;
        bit<32> change;

        read_endpoint.apply(hdr, flow.inbound, address, port);
        inverted = ~address;
        WV_POOLS(REPLACE_HOST)
        address_change = ADDRESS_SUM(inverted) + ADDRESS_SUM(address);
        change = address_change + (bit<32>)(~port) + (bit<32>)value[15:0];

        if (hdr.ipv4.isValid()) {
            if (flow.inbound == 0) {
                hdr.ipv4.source = address[31:0];
            } else {
                hdr.ipv4.destination = address[31:0];
            }
            adjust(hdr.ipv4.checksum, address_change);
        } else if (flow.inbound == 0) {
            SET_IPV6_ADDRESS(source, address);
        } else {
            SET_IPV6_ADDRESS(destination, address);
        }

        if (hdr.tcp.isValid()) {
            if (flow.inbound == 0) {
                hdr.tcp.source_port = value[15:0];
            } else {
                hdr.tcp.destination_port = value[15:0];
            }
            adjust(hdr.tcp.checksum, change);
        } else {
            if (flow.inbound == 0) {
                hdr.udp.source_port = value[15:0];
            } else {
                hdr.udp.destination_port = value[15:0];
            }
            /* RFC 768: 0 means that there is no checksum. */
            if (hdr.udp.checksum != 0) {
                adjust(hdr.udp.checksum, change);
                if (hdr.udp.checksum == 0) {
                    hdr.udp.checksum = 0xffff;
                }
            }
        }
        SEND_TO_OPPOSITE_PORT()
    }
}

#endif
