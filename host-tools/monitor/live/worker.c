/* SPDX-License-Identifier: Apache-2.0 */
#include "worker.h"

#include <time.h>

#include <rte_ring.h>

#include "front_end.h"
#include "mirror.h"
#include "rss.h"

/* In nanoseconds. At 10 Gbit/s, the sleep is too short to fill a receive
 * ring. */
#define WORKER_SPIN 200000
#define WORKER_SLEEP 80000
#define WORKER_FLUSH_EVERY 100000000

static void
read_clock(struct mon_worker *self)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    self->time = (int64_t)now.tv_sec * MON_NANOSECONDS + now.tv_nsec;
}

static void
hand_off(struct mon_worker *self, struct rte_mbuf **buffers, uint8_t *owners,
         unsigned count)
{
    mon_add(&self->handed_on, count);
    while (count) {
        struct rte_mbuf *batch[MON_BURST_SIZE];
        unsigned owner = owners[0], taken = 0, left = 0, sent;

        for (unsigned i = 0; i < count; i++) {
            if (owners[i] == owner) {
                batch[taken++] = buffers[i];
            } else {
                buffers[left] = buffers[i];
                owners[left++] = owners[i];
            }
        }
        sent = rte_ring_mp_enqueue_burst(self->shared->inboxes[owner],
                                         (void **)batch, taken, NULL);
        rte_pktmbuf_free_bulk(batch + sent, taken - sent);
        mon_add(&self->missed, taken - sent);
        count = left;
    }
}

MON_FLATTEN WV_OUTLINE void
take_burst(struct mon_worker *self, struct rte_mbuf **buffers, unsigned count)
{
    const struct mon_monitor *monitor = self->shared->monitor;
    struct rte_mbuf *hand_offs[MON_BURST_SIZE];
    uint8_t owners[MON_BURST_SIZE];
    unsigned kept = 0;

    read_clock(self);
    for (unsigned i = 0; i < count; i++)
        rte_prefetch0(rte_pktmbuf_mtod(buffers[i], void *));
    for (unsigned i = 0; i < count; i++) {
        struct mon_headers *headers = &self->burst[kept];
        struct rte_mbuf *buffer = buffers[i];
        unsigned owner = self->number;

        headers->packet.data = rte_pktmbuf_mtod(buffer, uint8_t *);
        headers->packet.size = rte_pktmbuf_data_len(buffer);
        headers->packet.wire_size = rte_pktmbuf_pkt_len(buffer);
        headers->time = self->time;
        wv_front_end_parse(&headers->packet);
        /* First, so that the inner addresses choose the worker. */
        if (monitor->settings.mirror_count) {
            headers->is_ethernet = true;
            mon_unwrap_mirror(&monitor->settings, headers);
        }
        mon_headers_parse(headers, &monitor->secret);
        if (monitor->workers > 1 && headers->content == MON_IP)
            owner = mon_rss_worker(headers);
        hand_offs[i - kept] = buffers[kept] = buffer;
        owners[i - kept] = (uint8_t)owner;
        kept += owner == self->number;
    }
    if (kept < count)
        hand_off(self, hand_offs, owners, count - kept);
    for (unsigned feed = 0; feed < monitor->feed_count; feed++)
        mon_output_send(&self->shared->outputs[feed], self->number,
                        mon_feed_worker_of(monitor, feed, self->number),
                        self->burst, kept, self->scratch);
    rte_pktmbuf_free_bulk(buffers, kept);
}

static unsigned
read_taps(struct mon_worker *self)
{
    const struct mon_shared *shared = self->shared;
    struct rte_mbuf *buffers[MON_BURST_SIZE];
    unsigned total = 0;

    for (unsigned tap = 0; tap < shared->tap_count; tap++) {
        const struct wv_port *port = &shared->taps[tap];

        for (unsigned q = self->number; q < port->queues;
             q += shared->monitor->workers) {
            unsigned count =
                rte_eth_rx_burst(port->queue[q].device, port->queue[q].index,
                                 buffers, MON_BURST_SIZE);

            if (count)
                take_burst(self, buffers, count);
            total += count;
        }
    }
    return total;
}

/* Stops after one ring's worth, so that hand-offs cannot starve the taps. */
static unsigned
read_inbox(struct mon_worker *self)
{
    struct rte_mbuf *buffers[MON_BURST_SIZE];
    unsigned total = 0, count;

    while (total < MON_INBOX_SIZE &&
           (count = rte_ring_sc_dequeue_burst(
                self->shared->inboxes[self->number], (void **)buffers,
                MON_BURST_SIZE, NULL))) {
        take_burst(self, buffers, count);
        total += count;
    }
    return total;
}

static void
flush_outputs(struct mon_worker *self)
{
    const struct mon_monitor *monitor = self->shared->monitor;

    for (unsigned feed = 0; feed < monitor->feed_count; feed++)
        mon_output_flush(&self->shared->outputs[feed], self->number,
                         mon_feed_worker_of(monitor, feed, self->number));
}

int
mon_worker_run(void *argument)
{
    const struct timespec idle = {.tv_nsec = WORKER_SLEEP};
    struct mon_worker *self = argument;
    int64_t busy_at = 0, flushed_at = 0;

    mon_monitor_make_resident(self->shared->monitor, self->number);
    for (unsigned i = 0; i < MON_BURST_SIZE; i++)
        self->burst[i].timed = self->burst[i].is_ethernet = true;
    while (!__atomic_load_n(&self->shared->stopping, __ATOMIC_RELAXED)) {
        unsigned count = read_inbox(self);

        if (count + read_taps(self)) {
            busy_at = self->time;
        } else {
            read_clock(self);
            if ((uint64_t)(self->time - busy_at) > WORKER_SPIN)
                nanosleep(&idle, NULL);
        }
        if ((uint64_t)(self->time - flushed_at) > WORKER_FLUSH_EVERY) {
            flush_outputs(self);
            flushed_at = self->time;
        }
    }
    __atomic_fetch_sub(&self->shared->receiving, 1, __ATOMIC_RELEASE);
    while (__atomic_load_n(&self->shared->receiving, __ATOMIC_ACQUIRE))
        nanosleep(&idle, NULL);
    read_inbox(self);
    flush_outputs(self);
    __atomic_fetch_add(&self->shared->finished, 1, __ATOMIC_RELEASE);
    return 0;
}
