/* SPDX-License-Identifier: Apache-2.0
 *
 * A DPDK port, set up to pass every frame exactly as it came. */
#ifndef WV_PORT_H
#define WV_PORT_H

#include <stdbool.h>
#include <stdint.h>

#include <rte_ethdev.h>

#include "device.h"

#define WV_MAX_QUEUES 256
#define WV_RING_SIZE 2048

struct wv_queue {
    uint16_t device, index;
    int socket; /* The kernel's, or -1. */
};

/* See links.h. */
struct wv_port_link {
    bool is_dead; /* Workers read this one, so access is atomic. */
    bool is_held, ends_down;
    bool is_fixed; /* Its driver has refused to set it. */
};

/* One DPDK device; or several of one queue each, for an interface whose queues
 * DPDK's AF_XDP driver cannot count. */
struct wv_port {
    const char *name; /* The DPDK device strings, one to a line. */
    const char *driver;
    bool is_pci;
    bool filters_addresses; /* It has no promiscuous mode. */
    struct wv_port_link link;
    unsigned device_count;
    uint16_t devices[WV_MAX_QUEUES];
    unsigned queues;
    unsigned spare_buffers; /* In each pool, beyond what its rings hold. */
    struct wv_queue queue[WV_MAX_QUEUES];
    struct rte_mempool *pools[WV_MAX_WORKERS]; /* Each worker's. */
    /* Frames that a full transmit queue refused. Access is atomic. */
    _Alignas(RTE_CACHE_LINE_SIZE) uint64_t unsent;
    uint64_t missed;    /* Received, but with no room here. Also atomic. */
    uint64_t discarded; /* Not sent, since the link was down. Also atomic. */
};

/* These say why they fail, on standard error. */

/* Probes the devices, and sets `queues` to the most that it can receive on. */
bool wv_port_open(struct wv_port *port, const char *name);

/* Gives the ports a pool for each worker, for frames of `mtu`. */
bool wv_buffers_create(struct wv_port *ports, unsigned port_count,
                       unsigned workers, unsigned mtu);

/* Starts some ports, with a transmit queue for each worker and a buffer pool
 * for each that the ports share. Receive queue q uses pools[q % workers]. */
bool wv_ports_start(struct wv_port *ports, unsigned count, unsigned workers,
                    unsigned mtu);

struct rte_eth_dev_info wv_port_info(const struct wv_port *port);

/* What RSS should hash: only addresses if the port can, so that a datagram's
 * fragments reach one queue. */
uint64_t wv_port_rss_types(const struct wv_port *port);

bool wv_port_has_driver(const struct wv_port *port, const char *driver);

/* Whether every queue must be read, since the kernel spreads packets over
 * them; otherwise the port has as many as it is asked for. */
bool wv_port_queues_are_fixed(const struct wv_port *port);

unsigned wv_port_max_workers(const struct wv_port *port);

/* Frees and counts the buffers that the transmit queue refuses, or that
 * have no link to leave by: drivers would count those as sent. Returns how
 * many it sent. */
static inline unsigned
wv_port_send(struct wv_port *port, unsigned queue, struct rte_mbuf **buffers,
             unsigned count)
{
    const struct wv_queue *to = &port->queue[queue];
    bool is_dead = __atomic_load_n(&port->link.is_dead, __ATOMIC_RELAXED);
    unsigned sent = is_dead ? 0
                            : rte_eth_tx_burst(to->device, to->index, buffers,
                                               (uint16_t)count);

    if (sent < count) {
        rte_pktmbuf_free_bulk(buffers + sent, count - sent);
        __atomic_fetch_add(is_dead ? &port->discarded : &port->unsent,
                           count - sent, __ATOMIC_RELAXED);
    }
    return sent;
}

#endif
