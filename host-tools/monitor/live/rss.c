/* SPDX-License-Identifier: Apache-2.0 */
#include "rss.h"

#define RSS_KEY 0x6d5a6d5au
#define RSS_SLOTS 64 /* Every port's redirection table is this large. */

static uint8_t slot_of_byte[2][256], worker_of_slot[RSS_SLOTS];

void
mon_rss_init(unsigned workers)
{
    for (unsigned bit = 0; bit < 16; bit++) {
        uint32_t window =
            bit ? RSS_KEY << bit | RSS_KEY >> (32 - bit) : RSS_KEY;

        for (unsigned byte = 0; byte < 256; byte++)
            slot_of_byte[bit / 8][byte] ^=
                byte & 0x80 >> bit % 8 ? window % RSS_SLOTS : 0;
    }
    for (unsigned slot = 0; slot < RSS_SLOTS; slot++)
        worker_of_slot[slot] = (uint8_t)(slot % workers);
}

void
mon_rss_configure_port(const struct wv_port *port)
{
    struct rte_eth_rss_reta_entry64
        table[RTE_ETH_RSS_RETA_SIZE_512 / RTE_ETH_RETA_GROUP_SIZE];
    struct rte_eth_dev_info info;
    struct rte_eth_rss_conf rss;
    uint8_t key[UINT8_MAX];

    if (port->queues < 2 || wv_port_queues_are_fixed(port) ||
        rte_eth_dev_info_get(port->devices[0], &info))
        return;
    for (size_t i = 0; i < sizeof(key); i++)
        key[i] = (uint8_t)(i % 2 ? RSS_KEY : RSS_KEY >> 8);
    rss = (struct rte_eth_rss_conf){.rss_key = key,
                                    .rss_key_len = info.hash_key_size,
                                    .rss_hf = wv_port_rss_types(port)};
    if (!rss.rss_hf || rte_eth_dev_rss_hash_update(port->devices[0], &rss) ||
        info.reta_size > RTE_ETH_RSS_RETA_SIZE_512)
        return;
    for (size_t group = 0; group < RTE_DIM(table); group++) {
        table[group].mask = UINT64_MAX;
        for (unsigned slot = 0; slot < RSS_SLOTS; slot++)
            table[group].reta[slot] = worker_of_slot[slot] % port->queues;
    }
    rte_eth_dev_rss_reta_update(port->devices[0], table, info.reta_size);
}

/* Under that key, the hash depends only on the XOR of the 16-bit words. */
unsigned
mon_rss_worker(const struct mon_headers *headers)
{
    const uint8_t *addresses = headers->address[WV_SOURCE];
    uint32_t folded = mon_load32(addresses) ^ mon_load32(addresses + 4);

    for (size_t at = 8; at < 2 * mon_address_size(headers); at += 4)
        folded ^= mon_load32(addresses + at);
    folded ^= folded >> 16;
    return worker_of_slot[slot_of_byte[0][folded >> 8 & 255] ^
                          slot_of_byte[1][folded & 255]];
}
