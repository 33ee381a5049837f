/* SPDX-License-Identifier: Apache-2.0 */
#include "port.h"

#include <inttypes.h>
#include <string.h>

#include <rte_bus.h>
#include <rte_dev.h>
#include <rte_ethdev.h>

#include "sockets.h"

static bool
failed(const struct wv_port *port, const char *step, int error)
{
    fprintf(stderr, "%s: cannot %s: %s\n", port->device, step,
            rte_strerror(-error));
    return false;
}

static struct rte_eth_dev_info
info_of(const struct wv_port *port)
{
    struct rte_eth_dev_info info = {.driver_name = "unknown"};

    rte_eth_dev_info_get(port->id, &info);
    return info;
}

static bool
find(struct wv_port *port)
{
    char name[RTE_DEV_NAME_MAX_LEN];
    struct rte_dev_iterator iterator;

    snprintf(name, sizeof(name), "%.*s", (int)strcspn(port->device, ","),
             port->device);
    if (rte_eth_iterator_init(&iterator, name) != 0)
        return false;
    port->id = rte_eth_iterator_next(&iterator);
    rte_eth_iterator_cleanup(&iterator);
    return port->id != RTE_MAX_ETHPORTS;
}

bool
wv_port_open(struct wv_port *port)
{
    /* The EAL has already probed a PCI device, or failed to. */
    if (!find(port)) {
        int error = rte_dev_probe(port->device);

        if (error != 0 || !find(port))
            return failed(port, "open the device", error ? error : -ENODEV);
    }
    port->queues = RTE_MIN(info_of(port).max_rx_queues, WV_MAX_QUEUES);
    return true;
}

bool
wv_port_has_driver(const struct wv_port *port, const char *driver)
{
    return strcmp(info_of(port).driver_name, driver) == 0;
}

bool
wv_port_is_hardware(const struct wv_port *port)
{
    const struct rte_bus *bus = rte_dev_bus(info_of(port).device);

    return strcmp(rte_bus_name(bus), "vdev") != 0;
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
    return RTE_MIN(port->queues, info_of(port).max_tx_queues);
}

static int
configure(const struct wv_port *port, unsigned workers, unsigned mtu)
{
    struct rte_eth_dev_info info = info_of(port);
    struct rte_eth_conf conf = {0};
    uint64_t hashable = RTE_ETH_RSS_IP & info.flow_type_rss_offloads;

    /* Addresses alone, so that a datagram's fragments meet in one queue. */
    if (port->queues > 1 && hashable) {
        conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
        conf.rx_adv_conf.rss_conf.rss_hf = hashable;
    }
    /* Where the kernel owns the link it has the MTU already. */
    if (!wv_port_queues_are_fixed(port))
        conf.rxmode.mtu = mtu;
    return rte_eth_dev_configure(port->id, (uint16_t)port->queues,
                                 (uint16_t)workers, &conf);
}

bool
wv_port_start(struct wv_port *port, unsigned workers, unsigned mtu,
              struct rte_mempool **pools)
{
    uint16_t rx_size = WV_RING_SIZE, tx_size = WV_RING_SIZE;
    unsigned node = (unsigned)rte_eth_dev_socket_id(port->id);
    int error = configure(port, workers, mtu);

    if (!error)
        error = rte_eth_dev_adjust_nb_rx_tx_desc(port->id, &rx_size, &tx_size);
    if (error)
        return failed(port, "configure the port", error);
    for (unsigned q = 0; q < port->queues && !error; q++)
        error = rte_eth_rx_queue_setup(port->id, (uint16_t)q, rx_size, node,
                                       NULL, pools[q % workers]);
    for (unsigned q = 0; q < workers && !error; q++)
        error =
            rte_eth_tx_queue_setup(port->id, (uint16_t)q, tx_size, node, NULL);
    if (error)
        return failed(port, "set up a queue", error);
    error = rte_eth_dev_start(port->id);
    if (error)
        return failed(port, "start the port", error);
    error = rte_eth_promiscuous_enable(port->id);
    if (error && error != -ENOTSUP)
        return failed(port, "receive frames for other addresses", error);
    wv_sockets_claim(port->sockets, port->queues);
    return true;
}

void
wv_port_report(const struct wv_port *port, uint64_t unsent, FILE *out)
{
    struct rte_eth_stats stats = {0};

    rte_eth_stats_get(port->id, &stats);
    fprintf(out,
            "{\"driver\": \"%s\", \"queues\": %u, \"received\": %" PRIu64
            ", \"sent\": %" PRIu64 ", \"missed\": %" PRIu64
            ", \"unsent\": %" PRIu64 "}",
            info_of(port).driver_name, port->queues, stats.ipackets,
            stats.opackets, stats.imissed + stats.ierrors, unsent);
}

void
wv_port_close(struct wv_port *port)
{
    if (port->id != RTE_MAX_ETHPORTS) {
        rte_eth_dev_stop(port->id);
        rte_eth_dev_close(port->id);
    }
}
