/* SPDX-License-Identifier: Apache-2.0
 *
 * One worker of the software NIC. It has its own queue on every port and its
 * own buffer pool, so nothing on the packet path takes a lock. */
#ifndef WV_FORWARDER_H
#define WV_FORWARDER_H

#include "burst.h"
#include "hand_off.h"
#include "wiring.h"

struct wv_forwarder {
    _Alignas(128) struct wv_worker worker;
    struct wv_port *ports;
    unsigned port_count;
    struct wv_wiring *wiring;
    const struct wv_inbox *inboxes; /* Every worker's, or NULL if unneeded. */
    /* It reads queues number, number + step, ... and sends on queue number. */
    unsigned number, step;
    bool stopping;
    struct rte_mempool *pool;
    uint64_t cycles_per_millisecond;
    /* The burst's pair. It is also each task's note, so that a packet that
     * waits in the pending queue leaves by its own. */
    union {
        struct wv_pair *pair;
        uint8_t note[WV_PENDING_NOTE_SIZE];
    };
    struct wv_burst burst;
    struct wv_pending_queue pending;
    struct wv_split split;
};

/* Forwards until `stopping` is set. Its argument is the struct wv_forwarder.
 */
int wv_forwarder_run(void *argument);

#endif
