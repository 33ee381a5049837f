/* SPDX-License-Identifier: Apache-2.0 */
#include "forwarder.h"

#include <poll.h>
#include <sched.h>
#include <time.h>

#include <rte_cycles.h>
#include <rte_ethdev.h>

#include "front_end.h"

/* Long enough for a nearby peer's answer to find the worker awake. */
#define SPIN_MICROSECONDS 200
/* How soon a sleeping worker notices that it should stop. */
#define POLL_MILLISECONDS 100
/* With no socket to wait on: a full ring outlasts it at 10 Gbit/s. */
#define NAP_NANOSECONDS 80000

static uint32_t
milliseconds(const struct wv_forwarder *self)
{
    return (uint32_t)(rte_rdtsc() / self->cycles_per_millisecond);
}

/* Takes frames that arrived on `side` through the data plane, and out. */
static void
translate_and_send(struct wv_forwarder *self, enum wv_side side,
                   struct rte_mbuf **buffers, unsigned count, uint32_t arrival)
{
    const struct wv_queue *to = &self->ports[!side].queue[self->number];
    unsigned kept = count, sent;
    uint64_t drops;

    for (unsigned i = 0; i < count; i++) {
        struct wv_packet *packet = &self->burst.tasks[i].packet;

        packet->data = rte_pktmbuf_mtod(buffers[i], uint8_t *);
        packet->size = rte_pktmbuf_data_len(buffers[i]);
        packet->wire_size = rte_pktmbuf_pkt_len(buffers[i]);
        packet->milliseconds = arrival;
        wv_front_end_parse(packet);
    }
    drops = wv_burst_run(&self->worker, &self->burst, count,
                         (enum wv_direction)side);
    if (drops) {
        struct rte_mbuf *dropped[WV_BURST_SIZE];

        /* No branch: in a flood, which are dropped is a toss of a coin. */
        kept = 0;
        for (unsigned i = 0; i < count; i++) {
            dropped[i - kept] = buffers[kept] = buffers[i];
            kept += !(drops >> i & 1);
        }
        rte_pktmbuf_free_bulk(dropped, count - kept);
    }
    sent = rte_eth_tx_burst(to->device, to->index, buffers, (uint16_t)kept);
    if (sent < kept) {
        rte_pktmbuf_free_bulk(buffers + sent, kept - sent);
        __atomic_fetch_add(&self->unsent[!side], kept - sent,
                           __ATOMIC_RELAXED);
    }
}

static void
release_held(struct wv_forwarder *self)
{
    const struct wv_held *held;

    while ((held = wv_hold_take(&self->hold, &self->worker))) {
        struct rte_mbuf *buffer = rte_pktmbuf_alloc(self->pool);
        void *data =
            buffer ? rte_pktmbuf_append(buffer, (uint16_t)held->packet.size)
                   : NULL;

        if (data) {
            memcpy(data, held->packet.data, held->packet.size);
            translate_and_send(self, (enum wv_side)held->key.inbound, &buffer,
                               1, held->packet.milliseconds);
        } else {
            rte_pktmbuf_free(buffer);
            wv_count(&self->worker, held->key.inbound, WV_REASON_FRAGMENT_MISS,
                     held->packet.wire_size);
        }
    }
}

static unsigned
forward(struct wv_forwarder *self, enum wv_side side, unsigned queue)
{
    const struct wv_queue *from = &self->ports[side].queue[queue];
    struct rte_mbuf *buffers[WV_BURST_SIZE];
    unsigned count =
        rte_eth_rx_burst(from->device, from->index, buffers, WV_BURST_SIZE);

    if (count) {
        translate_and_send(self, side, buffers, count, milliseconds(self));
        release_held(self);
    }
    return count;
}

static unsigned
forward_all(struct wv_forwarder *self)
{
    unsigned count = 0;

    if (!wv_hold_is_empty(&self->hold))
        wv_hold_expire(&self->hold, &self->worker, milliseconds(self));
    for (enum wv_side side = WV_INSIDE; side < WV_SIDES; side++) {
        for (unsigned q = self->number; q < self->ports[side].queues;
             q += self->step)
            count += forward(self, side, q);
    }
    return count;
}

static void
sleep_until_traffic(const struct wv_forwarder *self)
{
    const struct timespec nap = {.tv_nsec = NAP_NANOSECONDS};
    struct pollfd sockets[WV_SIDES * WV_MAX_QUEUES];
    nfds_t count = 0;
    bool pollable = true;

    for (enum wv_side side = WV_INSIDE; side < WV_SIDES; side++) {
        const struct wv_port *port = &self->ports[side];

        for (unsigned q = self->number; q < port->queues; q += self->step) {
            sockets[count++] =
                (struct pollfd){port->queue[q].socket, POLLIN, 0};
            pollable &= port->queue[q].socket >= 0;
        }
    }
    if (pollable && poll(sockets, count, POLL_MILLISECONDS) >= 0) {
        /* A socket whose link is down wakes poll() at once, for ever. */
        for (nfds_t i = 0; i < count; i++)
            pollable &= !(sockets[i].revents & ~POLLIN);
    }
    if (!pollable)
        nanosleep(&nap, NULL);
}

int
wv_forwarder_run(void *argument)
{
    struct wv_forwarder *self = argument;
    uint64_t spin = rte_get_tsc_hz() / US_PER_S * SPIN_MICROSECONDS;
    uint64_t idle_since = 0;

    self->cycles_per_millisecond = rte_get_tsc_hz() / MS_PER_S;
    self->burst.hold = &self->hold;
    while (!__atomic_load_n(&self->stopping, __ATOMIC_RELAXED)) {
        if (forward_all(self))
            idle_since = 0;
        else if (!idle_since)
            idle_since = rte_rdtsc();
        else if (rte_rdtsc() - idle_since < spin)
            sched_yield(); /* The peer may be waiting for this very core. */
        else
            sleep_until_traffic(self);
    }
    wv_hold_clear(&self->hold, &self->worker);
    return 0;
}
