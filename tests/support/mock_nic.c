/* SPDX-License-Identifier: Apache-2.0
 *
 * Preloaded, this makes DPDK's virtual ports behave as physical NICs do by
 * their drivers' source. MOCK_NIC lists the traits to take on, and what the
 * program asked of DPDK is written to the file MOCK_NIC_LOG. */
#include <dlfcn.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <poll.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <rte_bus.h>
#include <rte_dev.h>
#include <rte_ethdev.h>

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

/* I40E_RSS_OFFLOAD_ALL, in drivers/net/i40e/i40e_ethdev.h. */
#define I40E_RSS                                                              \
    (RTE_ETH_RSS_FRAG_IPV4 | RTE_ETH_RSS_NONFRAG_IPV4_TCP |                   \
     RTE_ETH_RSS_NONFRAG_IPV4_UDP | RTE_ETH_RSS_NONFRAG_IPV4_SCTP |           \
     RTE_ETH_RSS_NONFRAG_IPV4_OTHER | RTE_ETH_RSS_FRAG_IPV6 |                 \
     RTE_ETH_RSS_NONFRAG_IPV6_TCP | RTE_ETH_RSS_NONFRAG_IPV6_UDP |            \
     RTE_ETH_RSS_NONFRAG_IPV6_SCTP | RTE_ETH_RSS_NONFRAG_IPV6_OTHER |         \
     RTE_ETH_RSS_L2_PAYLOAD)
#define IXGBE_RSS                                                             \
    (RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_NONFRAG_IPV4_TCP |                        \
     RTE_ETH_RSS_NONFRAG_IPV4_UDP | RTE_ETH_RSS_IPV6 |                        \
     RTE_ETH_RSS_NONFRAG_IPV6_TCP | RTE_ETH_RSS_NONFRAG_IPV6_UDP)
#define E1000_BUFFER 8192
#define AGILIO "0000:03:00.0_port"

static FILE *record;
static uint64_t mapped_start, mapped_end;

static bool
has(const char *trait)
{
    const char *traits = getenv("MOCK_NIC");

    return traits && strstr(traits, trait);
}

__attribute__((constructor)) static void
begin(void)
{
    const char *path = getenv("MOCK_NIC_LOG");

    record = path ? fopen(path, "a") : stderr;
    if (!record)
        abort();
    setlinebuf(record);
}

const char *
rte_bus_name(const struct rte_bus *bus)
{
    return has("pci") ? "pci" : REAL(rte_bus_name)(bus);
}

int
rte_eth_dev_get_port_by_name(const char *name, uint16_t *id)
{
    char other[RTE_ETH_NAME_MAX_LEN];

    if (strncmp(name, AGILIO, strlen(AGILIO)) != 0)
        return REAL(rte_eth_dev_get_port_by_name)(name, id);
    snprintf(other, sizeof(other), "net_null%s", name + strlen(AGILIO));
    rte_dev_probe(other);
    return REAL(rte_eth_dev_get_port_by_name)(other, id);
}

int
rte_eth_dev_info_get(uint16_t id, struct rte_eth_dev_info *info)
{
    int error = REAL(rte_eth_dev_info_get)(id, info);

    if (has("pci")) {
        info->driver_name = "net_mock";
        info->flow_type_rss_offloads = has("i40e") ? I40E_RSS : IXGBE_RSS;
    }
    return error;
}

static void
record_rss(const char *call, uint64_t types)
{
    fprintf(record, "%s %s\n", call,
            types == (I40E_RSS & ~RTE_ETH_RSS_L2_PAYLOAD)    ? "all-of-ip"
            : types == (RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_IPV6) ? "addresses"
                                                             : "other");
}

int
rte_eth_dev_configure(uint16_t id, uint16_t rx_queues, uint16_t tx_queues,
                      const struct rte_eth_conf *conf)
{
    if (conf->rxmode.mq_mode == RTE_ETH_MQ_RX_RSS)
        record_rss("rss", conf->rx_adv_conf.rss_conf.rss_hf);
    return REAL(rte_eth_dev_configure)(id, rx_queues, tx_queues, conf);
}

int
rte_eth_dev_rss_hash_update(uint16_t id, struct rte_eth_rss_conf *conf)
{
    (void)id;
    record_rss("rss-update", conf->rss_hf);
    return -ENOTSUP;
}

int
rte_eth_promiscuous_enable(uint16_t id)
{
    return has("no-promiscuous") ? -ENOTSUP
                                 : REAL(rte_eth_promiscuous_enable)(id);
}

int
rte_eal_remote_launch(lcore_function_t *run, void *argument, unsigned core)
{
    /* The EAL launches something of its own, with no argument. */
    if (has("busy-core") && argument && core == rte_lcore_count() - 1)
        return -EBUSY;
    return REAL(rte_eal_remote_launch)(run, argument, core);
}

/* Before 22.11.4, a new pool had whichever operations were loaded first. */
struct rte_mempool *
rte_mempool_create_empty(const char *name, unsigned count, unsigned size,
                         unsigned cache, unsigned private_size, int node,
                         unsigned flags)
{
    struct rte_mempool *pool = REAL(rte_mempool_create_empty)(
        name, count, size, cache, private_size, node, flags);

    if (pool && has("pci"))
        pool->ops_index = 0;
    return pool;
}

int
rte_dev_dma_map(struct rte_device *device, void *memory, uint64_t iova,
                size_t size)
{
    (void)device;
    if (!rte_mem_virt2memseg_list(memory) || iova != (uintptr_t)memory ||
        iova + size > 1ull << 39)
        abort();
    mapped_start = iova;
    mapped_end = iova + size;
    return 0;
}

static void
count_unmapped(struct rte_mempool *pool, void *count, void *object,
               unsigned index)
{
    const struct rte_mbuf *buffer = object;
    uint64_t iova = rte_mbuf_iova_get(buffer);

    (void)pool, (void)index;
    *(unsigned *)count += iova != (uintptr_t)buffer->buf_addr ||
                          iova < mapped_start ||
                          iova + buffer->buf_len > mapped_end;
}

/* Strips tags as a virtual function may, and chains as e1000 does. */
static uint16_t
receive(uint16_t id, uint16_t queue, struct rte_mbuf **buffers, uint16_t count,
        uint16_t room, void *unused)
{
    (void)id, (void)queue, (void)room, (void)unused;
    for (uint16_t i = 0; i < count; i++) {
        struct rte_mbuf *first = buffers[i];

        rte_vlan_strip(first);
        if (first->nb_segs == 1 && first->data_len > E1000_BUFFER) {
            struct rte_mbuf *rest =
                rte_pktmbuf_copy(first, first->pool, E1000_BUFFER, UINT32_MAX);

            first->pkt_len = first->data_len = E1000_BUFFER;
            rte_pktmbuf_chain(first, rest);
        }
    }
    return count;
}

/* A vector transmit path sees only the first buffer. */
static uint16_t
transmit(uint16_t id, uint16_t queue, struct rte_mbuf **buffers,
         uint16_t count, void *unused)
{
    (void)id, (void)queue, (void)unused;
    for (uint16_t i = 0; i < count; i++)
        buffers[i]->pkt_len = buffers[i]->data_len;
    return count;
}

int
rte_eth_rx_queue_setup(uint16_t id, uint16_t queue, uint16_t size,
                       unsigned node, const struct rte_eth_rxconf *conf,
                       struct rte_mempool *pool)
{
    /* It is closed afterwards, so the next queue's socket gets a lower
     * descriptor than this one's. */
    int gap = has("shuffled-sockets") && !queue ? dup(0) : -1;
    int error =
        REAL(rte_eth_rx_queue_setup)(id, queue, size, node, conf, pool);
    unsigned unmapped = 0;

    if (gap >= 0)
        close(gap);
    if (error || !has("pci"))
        return error;
    rte_mempool_obj_iter(pool, count_unmapped, &unmapped);
    fprintf(record, "whole-kib %u\nunmapped %u\npool %s\n",
            (rte_pktmbuf_data_room_size(pool) - RTE_PKTMBUF_HEADROOM) / 1024,
            unmapped, rte_mempool_get_ops(pool->ops_index)->name);
    rte_eth_add_rx_callback(id, queue, receive, NULL);
    rte_eth_add_tx_callback(id, queue, transmit, NULL);
    return 0;
}

/* A NIC's channels are combined, unlike a veth's, so one device serves all. */
int
ioctl(int descriptor, unsigned long request, ...)
{
    struct ethtool_channels *channels;
    struct ifreq *interface;
    va_list arguments;
    int result;

    va_start(arguments, request);
    interface = va_arg(arguments, struct ifreq *);
    va_end(arguments);
    result = REAL(ioctl)(descriptor, request, interface);
    if (result != 0 || request != SIOCETHTOOL)
        return result;
    channels = (struct ethtool_channels *)interface->ifr_data;
    if (channels->cmd == ETHTOOL_GCHANNELS) {
        channels->max_combined = channels->combined_count = channels->rx_count;
        channels->rx_count = channels->tx_count = 0;
    }
    return 0;
}

/* A worker that waits on the wrong socket now sleeps until the program ends,
 * and not for a tenth of a second. */
int
poll(struct pollfd *sockets, nfds_t count, int timeout)
{
    struct pollfd all[count + 1];
    int ready;

    if (!has("sound-sleep") || timeout != 100)
        return REAL(poll)(sockets, count, timeout);
    memcpy(all, sockets, count * sizeof(*all));
    all[count] = (struct pollfd){.fd = STDIN_FILENO}; /* For POLLHUP. */
    ready = REAL(poll)(all, count + 1, -1);
    memcpy(sockets, all, count * sizeof(*all));
    return ready;
}
