/* SPDX-License-Identifier: Apache-2.0 */
#include "forwarder.h"

#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <time.h>

#include <rte_cycles.h>
#include <rte_ring.h>

#include "front_end.h"
#include "lispp/steps.h"

/* Long enough for a nearby peer's answer to find the worker awake. */
#define SPIN_MICROSECONDS 200
/* How soon a sleeping worker notices that it should stop. */
#define POLL_MILLISECONDS 100
/* The sleep when there is no socket to wait on. At 10 Gbit/s, a receive ring
 * takes longer than this to fill. */
#define NAP_NANOSECONDS 80000

static uint32_t
milliseconds(const struct wv_forwarder *self)
{
    return (uint32_t)(rte_rdtsc() / self->cycles_per_millisecond);
}

/* Copies the buffers that have a bit in `chosen`, and returns how many. */
static unsigned
pick(struct rte_mbuf **to, struct rte_mbuf *const *from, uint64_t chosen)
{
    size_t count = 0;

    for (; chosen; chosen &= chosen - 1)
        to[count++] = from[__builtin_ctzll(chosen)];
    return (unsigned)count;
}

/* Sends each buffer by its egress ports, and frees those that have none. */
WV_INLINE void
send_all(struct wv_forwarder *self, struct rte_mbuf **buffers, unsigned count)
{
    const uint64_t *egress = self->burst.egress;
    struct wv_pair *pair = self->pair;
    uint64_t all = wv_mask(count), unsent = all;
    struct rte_mbuf *picked[WV_BURST_SIZE];

    for (unsigned port = 0; port < pair->port_count; port++) {
        for (uint64_t again = egress[port] & ~unsent; again;
             again &= again - 1)
            rte_pktmbuf_refcnt_update(buffers[__builtin_ctzll(again)], 1);
        unsent &= ~egress[port];
    }
    if (unsent)
        rte_pktmbuf_free_bulk(picked, pick(picked, buffers, unsent));
    for (unsigned port = 0; port < pair->port_count; port++) {
        if (egress[port] == all)
            wv_pair_send(pair, port, self->number, buffers, count);
        else if (egress[port])
            wv_pair_send(pair, port, self->number, picked,
                         pick(picked, buffers, egress[port]));
    }
}

/* Sends the earlier parts of a task that was split. */
static void
send_parts(struct wv_forwarder *self, unsigned number, unsigned port)
{
    const struct wv_packet *last = &self->burst.tasks[number].packet;
    const struct wv_parts *parts = &self->split.of_task[number];

    for (uint32_t i = 0; i < parts->count; i++) {
        struct rte_mbuf *buffer = rte_pktmbuf_alloc(self->pool);
        void *data = buffer
                         ? rte_pktmbuf_append(
                               buffer, (uint16_t)(last->network + parts->size))
                         : NULL;

        if (data) {
            memcpy(mempcpy(data, last->data, last->network), wv_part(parts, i),
                   parts->size);
            wv_pair_send(self->pair, port, self->number, &buffer, 1);
        } else {
            rte_pktmbuf_free(buffer);
            __atomic_fetch_add(&self->pair->ports[port]->unsent, 1,
                               __ATOMIC_RELAXED);
        }
    }
}

/* As send_all(), with the parts of each split packet just before it. */
__attribute__((noinline)) static void
send_with_parts(struct wv_forwarder *self, struct rte_mbuf **buffers,
                unsigned count)
{
    uint64_t *egress = self->burst.egress;
    unsigned sent = 0;

    for (uint64_t rest = self->burst.were_split; rest; rest &= rest - 1) {
        unsigned number = (unsigned)__builtin_ctzll(rest), run = number - sent;
        uint64_t later[WV_MAX_PORTS];

        for (unsigned port = 0; port < WV_MAX_PORTS; port++) {
            later[port] = egress[port] >> run;
            egress[port] ^= later[port] << run;
        }
        if (run)
            send_all(self, buffers + sent, run);
        memcpy(egress, later, sizeof(later));
        sent = number;
        for (unsigned port = 0; port < self->pair->port_count; port++) {
            if (egress[port] & 1)
                send_parts(self, number, port);
        }
    }
    send_all(self, buffers + sent, count - sent);
}

/* Takes frames that arrived on `port` of self->pair through the data plane,
 * and out. */
static void
run_and_send(struct wv_forwarder *self, unsigned port,
             struct rte_mbuf **buffers, unsigned count, uint32_t arrival)
{
    struct wv_task *tasks = self->burst.tasks;
    unsigned resizable;

    if (!count) /* No caller has an empty burst. */
        __builtin_unreachable();
    for (unsigned i = 0; i < count; i++) {
        struct wv_packet *packet = &tasks[i].packet;

        packet->data = rte_pktmbuf_mtod(buffers[i], uint8_t *);
        packet->size = rte_pktmbuf_data_len(buffers[i]);
        packet->wire_size = packet->arrival_size =
            rte_pktmbuf_pkt_len(buffers[i]);
        packet->milliseconds = arrival;
        wv_front_end_parse(packet);
    }
    wv_bank_enter(&self->worker, wv_generation(&self->worker));
    resizable = wv_may_resize(&self->worker) ? count : 0;
    for (unsigned i = 0; i < resizable; i++) {
        tasks[i].packet.head_room = rte_pktmbuf_headroom(buffers[i]);
        tasks[i].packet.tail_room = rte_pktmbuf_tailroom(buffers[i]);
    }
    wv_burst_run(&self->worker, &self->burst, count, port);
    /* It leaves the bank before it sends, which may block. */
    wv_bank_count_out(&self->worker);
    for (unsigned i = 0; i < resizable; i++) {
        buffers[i]->data_off = (uint16_t)tasks[i].packet.head_room;
        buffers[i]->data_len = (uint16_t)tasks[i].packet.size;
        buffers[i]->pkt_len = tasks[i].packet.wire_size;
    }
    if (unlikely(self->burst.were_split))
        send_with_parts(self, buffers, count);
    else
        send_all(self, buffers, count);
}

static void
run_released(struct wv_forwarder *self)
{
    const struct wv_pending_packet *waiting;

    while ((waiting = wv_pending_take(&self->pending, &self->worker))) {
        struct rte_mbuf *buffer = rte_pktmbuf_alloc(self->pool);
        void *data =
            buffer ? rte_pktmbuf_append(buffer, (uint16_t)waiting->packet.size)
                   : NULL;

        if (data) {
            memcpy(data, waiting->packet.data, waiting->packet.size);
            memcpy(self->note, waiting->note, sizeof(self->note));
            run_and_send(self, waiting->key.inbound, &buffer, 1,
                         waiting->packet.milliseconds);
        } else {
            rte_pktmbuf_free(buffer);
            wv_count(&self->worker, waiting->key.inbound,
                     wv_pending_drop_reason(waiting),
                     waiting->packet.wire_size);
        }
    }
}

WV_INLINE void
run_from(struct wv_forwarder *self, struct wv_ingress ingress,
         struct rte_mbuf **buffers, unsigned count)
{
    self->pair = ingress.pair;
    run_and_send(self, ingress.side, buffers, count, milliseconds(self));
    run_released(self);
}

/* For a port that is divided into VLANs: each is a burst of its own. */
__attribute__((noinline)) static void
run_by_vlan(struct wv_forwarder *self, const struct wv_port *port,
            struct rte_mbuf **buffers, unsigned count)
{
    while (count) {
        struct rte_mbuf *taken[WV_BURST_SIZE];
        struct wv_ingress ingress;
        unsigned took =
            wv_take_vlan(self->wiring, port, buffers, count, taken, &ingress);

        count -= took;
        if (ingress.pair) {
            run_from(self, ingress, taken, took);
            continue;
        }
        for (unsigned i = 0; i < took; i++)
            wv_count(&self->worker, WV_INBOUND, WV_REASON_OTHER_VLAN,
                     rte_pktmbuf_pkt_len(taken[i]));
        rte_pktmbuf_free_bulk(taken, took);
    }
}

WV_INLINE void
run_received(struct wv_forwarder *self, unsigned port,
             struct rte_mbuf **buffers, unsigned count)
{
    struct wv_ingress ingress = self->wiring->ingress[port];

    if (likely(ingress.pair))
        run_from(self, ingress, buffers, count);
    else
        run_by_vlan(self, &self->ports[port], buffers, count);
}

static unsigned
forward(struct wv_forwarder *self, unsigned port, unsigned queue)
{
    const struct wv_queue *from = &self->ports[port].queue[queue];
    struct rte_mbuf *buffers[WV_BURST_SIZE];
    unsigned count =
        rte_eth_rx_burst(from->device, from->index, buffers, WV_BURST_SIZE);
    unsigned own = count;

    if (unlikely(self->inboxes) && count)
        own = wv_hand_off_fragments(self->inboxes, self->step, self->number,
                                    self->ports, port, buffers, count);
    if (own)
        run_received(self, port, buffers, own);
    return count;
}

/* Runs the fragments that other workers have handed to this one. */
__attribute__((noinline)) static unsigned
forward_inbox(struct wv_forwarder *self)
{
    struct rte_mbuf *buffers[WV_BURST_SIZE];
    unsigned count =
        rte_ring_sc_dequeue_burst(self->inboxes[self->number].ring,
                                  (void **)buffers, WV_BURST_SIZE, NULL);

    for (unsigned start = 0, end = 0; start < count; start = end) {
        unsigned port = buffers[start]->port;

        while (end < count && buffers[end]->port == port)
            end++;
        run_received(self, port, buffers + start, end - start);
    }
    return count;
}

static unsigned
forward_all(struct wv_forwarder *self)
{
    unsigned count = 0;

    if (!wv_pending_is_empty(&self->pending)) {
        wv_pending_expire(&self->pending, &self->worker, milliseconds(self));
        wv_pin_release_pending(&self->worker, &self->pending);
        run_released(self);
    }
    for (unsigned i = 0; i < self->port_count; i++) {
        for (unsigned q = self->number; q < self->ports[i].queues;
             q += self->step)
            count += forward(self, i, q);
    }
    if (unlikely(self->inboxes))
        count += forward_inbox(self);
    return count;
}

static void
sleep_until_traffic(const struct wv_forwarder *self)
{
    const struct timespec nap = {.tv_nsec = NAP_NANOSECONDS};
    struct pollfd sockets[WV_MAX_PORTS * WV_MAX_QUEUES + 1];
    int event = self->inboxes ? self->inboxes[self->number].event : -1;
    eventfd_t wakes;
    nfds_t count = 0;
    /* The end of a rotation's guard wakes no socket, so it must be polled
     * for. */
    bool pollable =
        !self->pending.has_guarded || wv_pending_is_empty(&self->pending);

    for (unsigned i = 0; i < self->port_count; i++) {
        const struct wv_port *port = &self->ports[i];

        for (unsigned q = self->number; q < port->queues; q += self->step) {
            sockets[count++] =
                (struct pollfd){port->queue[q].socket, POLLIN, 0};
            pollable &= port->queue[q].socket >= 0;
        }
    }
    if (event >= 0)
        sockets[count++] = (struct pollfd){event, POLLIN, 0};
    if (pollable && poll(sockets, count, POLL_MILLISECONDS) >= 0) {
        /* A socket whose link is down wakes poll() at once, for ever. */
        for (nfds_t i = 0; i < count; i++)
            pollable &= !(sockets[i].revents & ~POLLIN);
        if (event >= 0 && sockets[count - 1].revents)
            eventfd_read(event, &wakes);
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
    self->burst.pending = &self->pending;
    self->burst.split = &self->split;
    for (unsigned i = 0; i < WV_BURST_SIZE; i++)
        self->burst.tasks[i].note = self->note;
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
    wv_pending_clear(&self->pending, &self->worker);
    return 0;
}
