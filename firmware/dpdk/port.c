/* SPDX-License-Identifier: Apache-2.0 */
#include "port.h"

#include <string.h>

#include <rte_bus.h>
#include <rte_dev.h>
#include <rte_errno.h>

#include "sockets.h"

#define RSS_IPV4_TRANSPORTS                                                   \
    (RTE_ETH_RSS_NONFRAG_IPV4_TCP | RTE_ETH_RSS_NONFRAG_IPV4_UDP |            \
     RTE_ETH_RSS_NONFRAG_IPV4_SCTP)
#define RSS_IPV6_TRANSPORTS                                                   \
    (RTE_ETH_RSS_NONFRAG_IPV6_TCP | RTE_ETH_RSS_NONFRAG_IPV6_UDP |            \
     RTE_ETH_RSS_NONFRAG_IPV6_SCTP)

static bool
failed(const struct wv_port *port, const char *step, int error)
{
    fprintf(stderr, "%s: cannot %s: %s\n", port->name, step,
            rte_strerror(-error));
    return false;
}

struct rte_eth_dev_info
wv_port_info(const struct wv_port *port)
{
    struct rte_eth_dev_info info;

    if (rte_eth_dev_info_get(port->devices[0], &info) != 0)
        return (struct rte_eth_dev_info){.driver_name = "unknown"};
    return info;
}

static bool
find(const char *device, uint16_t *id)
{
    char name[RTE_DEV_NAME_MAX_LEN];
    struct rte_dev_iterator iterator;

    snprintf(name, sizeof(name), "%.*s", (int)strcspn(device, ","), device);
    /* A port has its device's name, unless the device has several: an Agilio's
     * are ADDRESS_port0 and ADDRESS_port1. */
    if (rte_eth_dev_get_port_by_name(name, id) == 0)
        return true;
    if (rte_eth_iterator_init(&iterator, name) != 0)
        return false;
    *id = rte_eth_iterator_next(&iterator);
    rte_eth_iterator_cleanup(&iterator);
    return *id != RTE_MAX_ETHPORTS;
}

bool
wv_port_open(struct wv_port *port, const char *name)
{
    struct rte_eth_dev_info info;
    int pcap_socket;

    port->name = name;
    for (const char *rest = name; *rest && port->device_count < WV_MAX_QUEUES;
         rest += strspn(rest, "\n")) {
        uint16_t *id = &port->devices[port->device_count];
        int size = (int)strcspn(rest, "\n");
        char device[PATH_MAX];

        snprintf(device, sizeof(device), "%.*s", size, rest);
        rest += size;
        /* The EAL has already probed a PCI device, or failed to. */
        if (!find(device, id)) {
            int error = rte_dev_probe(device);

            if (error != 0 || !find(device, id))
                return failed(port, "open the device",
                              error ? error : -ENODEV);
        }
        port->device_count++;
    }
    info = wv_port_info(port);
    port->driver = info.driver_name;
    port->is_pci = info.device &&
                   strcmp(rte_bus_name(rte_dev_bus(info.device)), "pci") == 0;
    port->queues = port->device_count > 1
                       ? port->device_count
                       : RTE_MIN(info.max_rx_queues, WV_MAX_QUEUES);
    for (unsigned q = 0; q < WV_MAX_QUEUES; q++)
        port->queue[q].socket = -1;
    pcap_socket = wv_claim_pcap_socket();
    if (strstr(name, ",rx_iface"))
        port->queue[0].socket = pcap_socket;
    return true;
}

bool
wv_port_has_driver(const struct wv_port *port, const char *driver)
{
    return strcmp(port->driver, driver) == 0;
}

bool
wv_port_queues_are_fixed(const struct wv_port *port)
{
    return wv_port_has_driver(port, "net_af_xdp") ||
           wv_port_has_driver(port, "net_af_packet") ||
           wv_port_has_driver(port, "net_pcap");
}

unsigned
wv_port_max_workers(const struct wv_port *port)
{
    return RTE_MIN(port->queues,
                   port->device_count * wv_port_info(port).max_tx_queues);
}

uint64_t
wv_port_rss_types(const struct wv_port *port)
{
    uint64_t offered = wv_port_info(port).flow_type_rss_offloads;
    uint64_t wanted = RTE_ETH_RSS_IP;

    /* i40e has no type for all of IP, and would leave whole TCP and UDP
     * unhashed on queue 0. It hashes fragments by address in any case. */
    if (!(offered & RTE_ETH_RSS_IPV4))
        wanted |= RSS_IPV4_TRANSPORTS;
    if (!(offered & RTE_ETH_RSS_IPV6))
        wanted |= RSS_IPV6_TRANSPORTS;
    return wanted & offered;
}

static int
configure(const struct wv_port *port, uint16_t id, uint16_t rx_queues,
          uint16_t tx_queues, unsigned mtu)
{
    struct rte_eth_conf conf = {0};
    uint64_t hashable = wv_port_rss_types(port);

    if (rx_queues > 1 && hashable) {
        conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
        conf.rx_adv_conf.rss_conf.rss_hf = hashable;
    }
    /* A kernel interface already has its MTU. */
    if (!wv_port_queues_are_fixed(port))
        conf.rxmode.mtu = mtu;
    return rte_eth_dev_configure(id, rx_queues, tx_queues, &conf);
}

/* Puts a frame into one buffer, with its tag. Returns false if it cannot. */
static bool
restore_frame(struct rte_mbuf **buffer)
{
    return rte_pktmbuf_linearize(*buffer) == 0 &&
           (!((*buffer)->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED) ||
            rte_vlan_insert(buffer) == 0);
}

/* Unasked, some NICs spread a frame over several buffers (e1000, which uses
 * only a power of two of each) or strip its tag (a virtual function). A vector
 * transmit path would send the first buffer alone, and leak the rest. */
static uint16_t
restore_frames(uint16_t id, uint16_t queue, struct rte_mbuf **buffers,
               uint16_t count, uint16_t room, void *argument)
{
    struct wv_port *port = argument;
    uint16_t kept = 0;

    (void)id, (void)queue, (void)room;
    for (uint16_t i = 0; i < count; i++) {
        struct rte_mbuf *buffer = buffers[i];

        if (likely(buffer->nb_segs == 1 &&
                   !(buffer->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED)) ||
            restore_frame(&buffer)) {
            buffers[kept++] = buffer;
        } else {
            rte_pktmbuf_free(buffer);
            __atomic_fetch_add(&port->missed, 1, __ATOMIC_RELAXED);
        }
    }
    return kept;
}

static int
set_up_receive_queue(struct wv_port *port, struct wv_queue *queue,
                     uint16_t size, struct rte_mempool *pool)
{
    unsigned node = (unsigned)rte_eth_dev_socket_id(queue->device);
    int error = rte_eth_rx_queue_setup(queue->device, queue->index, size, node,
                                       NULL, pool);

    if (error)
        return error;
    if (wv_port_has_driver(port, "net_af_xdp"))
        queue->socket = wv_claim_xdp_socket();
    if (port->is_pci && !rte_eth_add_rx_callback(queue->device, queue->index,
                                                 restore_frames, port))
        return -rte_errno;
    return 0;
}

/* Starts the device that serves the port's queues from `first` on. */
static bool
start_device(struct wv_port *port, unsigned first, unsigned workers,
             unsigned mtu)
{
    uint16_t id = port->devices[first];
    uint16_t rx_queues = port->device_count > 1 ? 1 : port->queues;
    uint16_t tx_queues = port->device_count > 1 ? 1 : workers;
    uint16_t rx_size = WV_RING_SIZE, tx_size = WV_RING_SIZE;
    unsigned node = (unsigned)rte_eth_dev_socket_id(id);
    int error = configure(port, id, rx_queues, tx_queues, mtu);

    if (!error)
        error = rte_eth_dev_adjust_nb_rx_tx_desc(id, &rx_size, &tx_size);
    if (error)
        return failed(port, "configure the port", error);
    for (uint16_t q = 0; q < rx_queues && !error; q++) {
        struct wv_queue *queue = &port->queue[first + q];

        queue->device = id;
        queue->index = q;
        error = set_up_receive_queue(port, queue, rx_size,
                                     port->pools[(first + q) % workers]);
    }
    for (uint16_t q = 0; q < tx_queues && !error; q++)
        error = rte_eth_tx_queue_setup(id, q, tx_size, node, NULL);
    if (error)
        return failed(port, "set up a queue", error);
    error = rte_eth_dev_start(id);
    if (error)
        return failed(port, "start the port", error);
    error = rte_eth_promiscuous_enable(id);
    if (error && error != -ENOTSUP)
        return failed(port, "receive frames for other addresses", error);
    /* A virtual device without the mode has no filter either. */
    port->filters_addresses = error && port->is_pci;
    /* On a virtual function, the mode above covers only unicast. */
    if (port->is_pci)
        rte_eth_allmulticast_enable(id);
    return true;
}

bool
wv_ports_start(struct wv_port *ports, unsigned count, unsigned workers,
               unsigned mtu)
{
    RTE_VERIFY(workers > 0);
    for (unsigned i = 0; i < count; i++) {
        if (!wv_port_queues_are_fixed(&ports[i]))
            ports[i].queues = workers;
    }
    if (!wv_buffers_create(ports, count, workers, mtu))
        return false;
    for (unsigned i = 0; i < count; i++) {
        for (unsigned device = 0; device < ports[i].device_count; device++) {
            if (!start_device(&ports[i], device, workers, mtu))
                return false;
        }
    }
    return true;
}
