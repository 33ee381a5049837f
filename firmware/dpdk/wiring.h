/* SPDX-License-Identifier: Apache-2.0
 *
 * Which port, or VLAN of a port, is each side of each pair. A frame leaves by
 * the pair that it came in on. The data plane knows only the side. */
#ifndef WV_WIRING_H
#define WV_WIRING_H

#include "port.h"

#define WV_MAX_PAIRS (WV_MAX_PORTS / 2)

struct wv_vlan {
    _Alignas(RTE_CACHE_LINE_SIZE) uint64_t received, sent; /* Atomic. */
};

/* The inside, the outside, and any further ports of a module. */
struct wv_pair {
    unsigned port_count;
    struct wv_port *ports[WV_MAX_PORTS];
    uint16_t vlan_ids[2]; /* For both sides, or else both 0. */
    struct wv_vlan vlans[2];
};

/* Where a frame came in. */
struct wv_ingress {
    struct wv_pair *pair;
    unsigned side;
};

struct wv_wiring {
    unsigned pair_count;
    struct wv_pair pairs[WV_MAX_PAIRS];
    /* By port. One that is divided into VLANs has no pair of its own. */
    struct wv_ingress ingress[WV_MAX_PORTS];
};

/* Reads pairs such as "0,1 2.100,2.200": a port's number for each side, with
 * its VLAN after a dot. An empty text makes one pair of all the ports. It says
 * why it fails, on standard error. */
bool wv_wiring_parse(struct wv_wiring *wiring, const char *text,
                     struct wv_port *ports, unsigned port_count);

/* Prints the JSON member "vlans": the counters of each side that has one. */
void wv_wiring_report(const struct wv_wiring *wiring);

/* Moves the frames that have the first one's VLAN to `taken`, and closes the
 * gaps in `buffers`. Returns how many it took, and sets their ingress: no pair
 * if the VLAN is no side's, or they have no tag. */
unsigned wv_take_vlan(struct wv_wiring *wiring, const struct wv_port *port,
                      struct rte_mbuf **buffers, unsigned count,
                      struct rte_mbuf **taken, struct wv_ingress *ingress);

void wv_send_on_vlan(struct wv_pair *pair, unsigned side, unsigned queue,
                     struct rte_mbuf **buffers, unsigned count);

static inline void
wv_pair_send(struct wv_pair *pair, unsigned side, unsigned queue,
             struct rte_mbuf **buffers, unsigned count)
{
    if (unlikely(pair->vlan_ids[0]))
        wv_send_on_vlan(pair, side, queue, buffers, count);
    else
        wv_port_send(pair->ports[side], queue, buffers, count);
}

#endif
