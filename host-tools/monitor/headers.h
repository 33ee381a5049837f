/* SPDX-License-Identifier: Apache-2.0
 *
 * A packet as the data plane's parser reads it, once for all feeds. */
#ifndef MON_HEADERS_H
#define MON_HEADERS_H

#include "hash.h"
#include "net/icmp.h"
#include "protocols/dns.h"

enum {
    MON_TCP_FIN = 1,
    MON_TCP_SYN = 2,
    MON_TCP_RST = 4,
    MON_TCP_ACK = 16,
    MON_TCP_URG = 32
};

#define MON_TCP_USUAL_OPTIONS 0x0101080a /* Two NOPs, then timestamps. */
#define MON_TCP_USUAL_SIZE (WV_TCP_SIZE + 12)
/* The word with the header's size, the flags and the window. */
#define MON_TCP_UNRESERVED_BITS 0xf1ffffff

enum mon_content { MON_IP, MON_ARP, MON_NOT_IP, MON_MALFORMED };

/* A DNS question, parsed early so that its flow and anonymity set can be
 * prefetched. */
struct mon_lookup {
    uint64_t name, flow;
    struct mon_dns_question question;
};

struct mon_headers {
    /* The caller sets these four, and the packet's ethertype and network. */
    struct wv_packet packet;
    int64_t time; /* Nanoseconds since 1970; not negative. */
    bool timed, is_ethernet;
    bool is_mirrored; /* Stays false unless mon_unwrap_mirror() is called. */

    uint8_t content;
    uint8_t side; /* Which of its flow's two directions it goes in. */
    struct wv_ip ip;
    const uint8_t *address[2];
    uint32_t ports; /* The source's in the high half; 0 if it has none. */
    /* The size of the TCP or UDP header; 0 if there is no valid one. */
    uint32_t transport_size;
    uint32_t length;   /* From the transport header on, as it was sent. */
    uint32_t captured; /* How much of `length` was captured. */
    uint64_t flow;
    bool is_plain;   /* See plain.h. */
    bool has_lookup; /* It is DNS over UDP, and `lookup` is set. */
    struct mon_lookup lookup;
};

void mon_headers_parse(struct mon_headers *headers,
                       const struct mon_hash_secret *secret);

bool mon_lookup_parse(struct mon_lookup *lookup, struct mon_span message,
                      uint64_t flow, const struct mon_hash_secret *secret);

/* Parses the packet that an ICMP error quotes. */
bool mon_headers_parse_quote(const struct mon_headers *error,
                             const struct mon_hash_secret *secret,
                             struct mon_headers *quote);

WV_INLINE const uint8_t *
mon_transport_of(const struct mon_headers *headers)
{
    return headers->packet.data + headers->ip.transport;
}

WV_INLINE size_t
mon_address_size(const struct mon_headers *headers)
{
    return headers->ip.ipv6 ? 16 : 4;
}

/* What was captured of TCP's or UDP's payload. */
WV_INLINE struct mon_span
mon_payload_of(const struct mon_headers *headers)
{
    struct mon_span rest =
        mon_span_of(mon_transport_of(headers), headers->captured);

    mon_take(&rest, headers->transport_size);
    return mon_span_of(rest.at, rest.size);
}

/* Whether the first byte could start a TLS record or an HTTP method. */
WV_INLINE bool
mon_may_open_message(struct mon_span bytes)
{
    static const bool opens[256] = {
        [20] = 1,  [22] = 1,  ['C'] = 1, ['D'] = 1, ['G'] = 1,
        ['H'] = 1, ['O'] = 1, ['P'] = 1, ['T'] = 1};

    return bytes.size && opens[bytes.at[0]];
}

WV_INLINE bool
mon_has_port(const struct mon_headers *headers, uint32_t port)
{
    return headers->ports >> 16 == port || (headers->ports & 0xffff) == port;
}

#endif
