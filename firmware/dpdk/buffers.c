/* SPDX-License-Identifier: Apache-2.0
 *
 * Without hugepages, DPDK puts each buffer in its own small page. That does
 * harm: AF_XDP registers only count x size bytes, so the kernel discards
 * buffers beyond that; all of a burst's headers fall into one set of the CPU's
 * cache; and from 23.11, each page takes one of vfio's 65,535 mappings. So the
 * buffers are packed into transparent huge pages, which a PCI device is given
 * as one mapping. */
#define ALLOW_EXPERIMENTAL_API /* For rte_dev_dma_map(). */
#include "port.h"

#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <rte_dev.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_mbuf.h>
#include <rte_mbuf_pool_ops.h>

/* Ethernet, tags, PPPoE, labels and ESP's trailer, beyond the MTU. */
#define LINK_OVERHEAD 128
/* ixgbe and igb use only whole KiB of a buffer. */
#define ROOM_STEP 1024
#define CACHE_SIZE 256
/* A device sees the buffers at their virtual addresses. Many IOMMUs have only
 * 39 bits, and an Agilio has 40, so mmap()'s own choice would be too high. */
#define LOW_ADDRESS (64ull << 30)

struct pool_plan {
    unsigned count, size, flags;
    int node;
    bool packed, for_dma;
};

static bool
can_use_any_memory(const struct wv_port *port)
{
    return wv_port_queues_are_fixed(port) ||
           wv_port_has_driver(port, "net_tap") ||
           wv_port_has_driver(port, "net_null");
}

/* Enough for the receive rings, AF_XDP's fill rings and the transmit ring. */
static unsigned
count_needed(const struct wv_port *port, unsigned workers)
{
    return WV_RING_SIZE * (2 * ((port->queues + workers - 1) / workers) + 1);
}

static struct pool_plan
plan_pool(const struct wv_port *ports, unsigned port_count, unsigned workers,
          unsigned mtu)
{
    unsigned room = RTE_MAX((unsigned)RTE_MBUF_DEFAULT_DATAROOM,
                            RTE_ALIGN_CEIL(mtu + LINK_OVERHEAD, ROOM_STEP));
    struct pool_plan plan = {.count = 2 * CACHE_SIZE,
                             .size = sizeof(struct rte_mbuf) +
                                     RTE_PKTMBUF_HEADROOM + room,
                             .node = SOCKET_ID_ANY,
                             .packed = true};

    for (const struct wv_port *port = ports; port < ports + port_count;
         port++) {
        plan.packed &= can_use_any_memory(port);
        plan.for_dma |= port->is_pci && !rte_eal_has_hugepages();
        plan.count += count_needed(port, workers) + port->spare_buffers;
        if (port->is_pci && plan.node == SOCKET_ID_ANY)
            plan.node = rte_eth_dev_socket_id(port->devices[0]);
        /* A NIC that serves AF_XDP cannot cross a page within a buffer. */
        if (wv_port_has_driver(port, "net_af_xdp")) {
            plan.size = (unsigned)getpagesize() - RTE_CACHE_LINE_SIZE;
            plan.flags |= RTE_MEMPOOL_F_NO_SPREAD;
        }
    }
    plan.packed |= plan.for_dma;
    if (plan.packed)
        plan.flags |= RTE_MEMPOOL_F_NO_IOVA_CONTIG;
    return plan;
}

/* The functions below set rte_errno when they fail. */

static char *
reserve(size_t size, int node)
{
    static uintptr_t next = LOW_ADDRESS;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    char *memory =
        mmap((void *)next, size + RTE_PGSIZE_2M, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED) {
        rte_errno = errno;
        return NULL;
    }
    next += size + RTE_PGSIZE_2M;
    memory = RTE_PTR_ALIGN_CEIL(memory, RTE_PGSIZE_2M);
    madvise(memory, size, MADV_HUGEPAGE);
    if (node >= 0 && node < 64) {
        uint64_t nodes = 1ull << node;

        syscall(SYS_mbind, memory, size, MPOL_PREFERRED, &nodes, 64 + 1, 0);
    }
    return memory;
}

static bool
map_for_dma(const struct wv_port *ports, unsigned port_count, char *memory,
            size_t size)
{
    if (rte_extmem_register(memory, size, NULL, 0, RTE_PGSIZE_2M) != 0)
        return false;
    for (unsigned i = 0; i < port_count; i++) {
        if (ports[i].is_pci &&
            rte_dev_dma_map(wv_port_info(&ports[i]).device, memory,
                            (uintptr_t)memory, size) != 0) {
            rte_errno = errno;
            return false;
        }
    }
    return true;
}

/* In `size` bytes of `memory`, or if that is NULL in DPDK's own. */
static struct rte_mempool *
create_pool(const struct pool_plan *plan, char *memory, size_t size)
{
    static unsigned pools_made;
    rte_iova_t iova = plan->for_dma ? (uintptr_t)memory : RTE_BAD_IOVA;
    char name[RTE_MEMPOOL_NAMESIZE];
    struct rte_mempool *pool;
    int error;

    snprintf(name, sizeof(name), "pool%u", pools_made++);
    pool = rte_mempool_create_empty(name, plan->count, plan->size, CACHE_SIZE,
                                    sizeof(struct rte_pktmbuf_pool_private),
                                    plan->node, plan->flags);
    if (!pool)
        return NULL;
    /* Before 22.11.4, a pool has none by default. */
    error =
        rte_mempool_set_ops_byname(pool, rte_mbuf_best_mempool_ops(), NULL);
    if (!error)
        error = memory ? rte_mempool_populate_iova(pool, memory, iova, size,
                                                   NULL, NULL)
                       : rte_mempool_populate_default(pool);
    if (error < 0) {
        rte_errno = -error;
        return NULL;
    }
    rte_pktmbuf_pool_init(pool, NULL);
    rte_mempool_obj_iter(pool, rte_pktmbuf_init, NULL);
    return pool;
}

static bool
create_pools(struct wv_port *ports, unsigned port_count, unsigned workers,
             const struct pool_plan *plan)
{
    size_t size = RTE_ALIGN_CEIL(
        (size_t)plan->count *
            rte_mempool_calc_obj_size(plan->size, plan->flags, NULL),
        RTE_PGSIZE_2M);
    char *memory = plan->packed ? reserve(workers * size, plan->node) : NULL;

    if (plan->packed && !memory)
        return false;
    if (plan->for_dma &&
        !map_for_dma(ports, port_count, memory, workers * size))
        return false;
    for (unsigned worker = 0; worker < workers; worker++) {
        struct rte_mempool *pool =
            create_pool(plan, memory ? memory + worker * size : NULL, size);

        if (!pool)
            return false;
        for (unsigned i = 0; i < port_count; i++)
            ports[i].pools[worker] = pool;
    }
    return true;
}

bool
wv_buffers_create(struct wv_port *ports, unsigned port_count, unsigned workers,
                  unsigned mtu)
{
    struct pool_plan plan = plan_pool(ports, port_count, workers, mtu);

    if (create_pools(ports, port_count, workers, &plan))
        return true;
    fprintf(stderr, "cannot allocate packet buffers: %s\n",
            rte_strerror(rte_errno));
    return false;
}
