/* SPDX-License-Identifier: Apache-2.0
 *
 * The settings that wireveil/monitor/settings.py packs: a mon_settings, and
 * then each feed's mon_policy followed by its ranges of clients. */
#ifndef MON_SETTINGS_H
#define MON_SETTINGS_H

#include <stdint.h>

#define MON_KEY_SIZE 32
#define MON_MAX_MIRRORS 64

enum mon_settings_version { MON_SETTINGS_VERSION = 2 };

enum mon_mirror_type { MON_MIRROR_ERSPAN, MON_MIRROR_VXLAN };
enum mon_mirror_id { MON_MIRROR_NO_ID = 0x1000000 };

struct mon_mirror {
    uint32_t type, ipv6;
    uint32_t port; /* VXLAN's; 0 for ERSPAN. */
    uint32_t id;   /* The session or the VNI; MON_MIRROR_NO_ID takes any. */
    uint8_t ends[32], masks[32]; /* Both addresses, as in the IP header. */
};

struct mon_settings {
    uint32_t version, feed_count, mirror_count;
    struct mon_mirror mirrors[MON_MAX_MIRRORS];
};

enum mon_macs { MON_MACS_ZERO, MON_MACS_KEEP, MON_MACS_TIMESTAMP };

enum mon_option {
    MON_READS_DNS = 1 << 0,
    MON_READS_TLS = 1 << 1,
    MON_READS_HTTP = 1 << 2,
    MON_READS_QUIC = 1 << 3,
    MON_COUNTS_SERVERS = 1 << 4,
    MON_COUNTS_DOMAINS = 1 << 5,
    MON_COUNTS_USER_AGENTS = 1 << 6,
    MON_KEEPS_VLANS = 1 << 7,
    MON_KEEPS_PAYLOAD = 1 << 8,
    MON_FITS_LENGTHS = 1 << 9,
    MON_ONLY_REPORTS = 1 << 10
};

struct mon_policy {
    uint8_t key[MON_KEY_SIZE];
    uint64_t memory;
    uint32_t rotate; /* Seconds; 0 for a fixed key. */
    uint32_t window; /* Seconds. */
    uint32_t alpha;
    uint32_t delegation; /* The bits of an IPv6 address that make a client. */
    uint32_t macs;
    uint32_t options;
    uint32_t range_count[2]; /* IPv4's, then IPv6's. */
};

/* Sorted and disjoint within a family; in the host's byte order. */
struct mon_range {
    unsigned __int128 first, last;
};

#endif
