/* SPDX-License-Identifier: Apache-2.0
 *
 * One worker of the software NIC. It shares no queue or buffer pool with
 * another, so nothing on the packet path takes a lock. */
#ifndef WV_FORWARDER_H
#define WV_FORWARDER_H

#include "burst.h"
#include "port.h"

struct wv_forwarder {
    _Alignas(128) struct wv_worker worker;
    struct wv_port *ports;
    unsigned port_count;
    /* It reads queues number, number + step, ... and sends on queue number. */
    unsigned number, step;
    bool stopping;
    struct rte_mempool *pool;
    uint64_t cycles_per_millisecond;
    struct wv_burst burst;
    struct wv_pending_queue pending;
    struct wv_split split;
};

/* Forwards until `stopping` is set. Its argument is the struct wv_forwarder.
 */
int wv_forwarder_run(void *argument);

#endif
