/* SPDX-License-Identifier: Apache-2.0
 *
 * Brings a datagram's fragments to one worker, since each has its own fragment
 * cache. On one port RSS does that. But a router may spread the fragments over
 * a bundle's members, whose NICs need not hash alike. */
#ifndef WV_HAND_OFF_H
#define WV_HAND_OFF_H

#include "port.h"

/* Its fragments take this many more buffers from a worker's pool. */
#define WV_INBOX_SIZE 1024

struct wv_inbox {
    struct rte_ring *ring; /* Each buffer's `port` is its port's number. */
    int event;             /* An eventfd, which wakes a worker that sleeps. */
};

/* It says why it fails, on standard error. */
bool wv_inbox_open(struct wv_inbox *inbox, unsigned worker);

/* Takes the fragments that are other workers' out of `buffers`, which came in
 * on ports[port]. Returns how many frames remain. */
unsigned wv_hand_off_fragments(const struct wv_inbox *inboxes,
                               unsigned workers, unsigned self,
                               struct wv_port *ports, unsigned port,
                               struct rte_mbuf **buffers, unsigned count);

#endif
