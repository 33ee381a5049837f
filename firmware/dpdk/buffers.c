/* SPDX-License-Identifier: Apache-2.0
 *
 * Without hugepages DPDK gives each buffer a page to itself, in case a device
 * reads it. That is wrong for both other kinds of port. AF_XDP registers
 * count x size bytes with the kernel, which then discards the buffers beyond.
 * And where only the CPU reads them, a burst's headers all fall into one set
 * of its cache. */
#include "buffers.h"

#include <unistd.h>

#include <rte_errno.h>
#include <rte_mbuf.h>

/* Ethernet, tags, PPPoE and labels, beyond the MTU. */
#define LINK_OVERHEAD 64
#define CACHE_SIZE 256

/* Enough for the receive rings, AF_XDP's fill rings and the transmit ring. */
static unsigned
count_needed(const struct wv_port *port, unsigned workers)
{
    return WV_RING_SIZE * (2 * ((port->queues + workers - 1) / workers) + 1);
}

struct rte_mempool *
wv_buffers_create(const struct wv_port *ports, unsigned worker,
                  unsigned workers, unsigned mtu)
{
    unsigned size =
        sizeof(struct rte_mbuf) + RTE_PKTMBUF_HEADROOM +
        RTE_MAX((unsigned)RTE_MBUF_DEFAULT_DATAROOM, mtu + LINK_OVERHEAD);
    unsigned page_filling_size = (unsigned)getpagesize() - RTE_CACHE_LINE_SIZE;
    unsigned count = 2 * CACHE_SIZE;
    unsigned flags = RTE_MEMPOOL_F_NO_IOVA_CONTIG;
    char name[RTE_MEMPOOL_NAMESIZE];
    struct rte_mempool *pool;
    int error;

    for (enum wv_side side = WV_INSIDE; side < WV_SIDES; side++) {
        count += count_needed(&ports[side], workers);
        if (wv_port_has_driver(&ports[side], "net_af_xdp")) {
            size = page_filling_size;
            flags = RTE_MEMPOOL_F_NO_SPREAD;
        } else if (wv_port_is_hardware(&ports[side])) {
            flags &= ~RTE_MEMPOOL_F_NO_IOVA_CONTIG;
        }
    }
    snprintf(name, sizeof(name), "worker%u", worker);
    pool = rte_mempool_create_empty(name, count, size, CACHE_SIZE,
                                    sizeof(struct rte_pktmbuf_pool_private),
                                    SOCKET_ID_ANY, flags);
    error = pool ? rte_mempool_populate_default(pool) : -rte_errno;
    if (!pool || error < 0) {
        fprintf(stderr, "cannot allocate packet buffers: %s\n",
                rte_strerror(-error));
        return NULL;
    }
    rte_pktmbuf_pool_init(pool, NULL);
    rte_mempool_obj_iter(pool, rte_pktmbuf_init, NULL);
    return pool;
}
