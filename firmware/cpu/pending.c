/* SPDX-License-Identifier: Apache-2.0 */
#include "pending.h"

#include <string.h>

/* It bounds a first fragment's search, even if a sender makes tags collide. */
#define MAX_SEARCH (2 * WV_PENDING_PACKETS_PER_SENDER)

static void
leave(struct wv_pending_queue *pending, struct wv_worker *worker,
      struct wv_pending_packet *waiting)
{
    struct wv_pending_share *share =
        wv_pending_share(pending, waiting->key.sender);

    waiting->packet.data = NULL;
    share->packets--;
    share->bytes -= waiting->packet.size;
    *(wv_word_pair *)worker->stats->held -= 1;
}

static void
leave_and_count(struct wv_pending_queue *pending, struct wv_worker *worker,
                struct wv_pending_packet *waiting, uint32_t reason)
{
    leave(pending, worker, waiting);
    wv_count(worker, waiting->key.inbound, reason, waiting->packet.wire_size);
    if (waiting->fate)
        *waiting->fate = reason;
}

static struct wv_pending_packet *
linked(struct wv_pending_queue *pending, uint64_t link)
{
    return link > pending->oldest
               ? &pending->ring[(link - 1) % WV_PENDING_PACKETS]
               : NULL;
}

static struct wv_pending_packet *
oldest(struct wv_pending_queue *pending)
{
    return &pending->ring[pending->oldest % WV_PENDING_PACKETS];
}

static void
drop_oldest(struct wv_pending_queue *pending, struct wv_worker *worker)
{
    struct wv_pending_packet *waiting = oldest(pending);

    if (waiting->packet.data)
        leave_and_count(pending, worker, waiting,
                        wv_pending_drop_reason(waiting));
    pending->oldest++;
}

static void
push_out_oldest(struct wv_pending_queue *pending, struct wv_worker *worker)
{
    const struct wv_pending_packet *waiting = oldest(pending);
    struct wv_pending_share *share =
        wv_pending_share(pending, waiting->key.sender);

    if (waiting->packet.data && waiting->key.tag != WV_PENDING_GUARDED) {
        if (share->flooder != waiting->key.sender ||
            wv_fragment_age(waiting->packet.milliseconds, share->since) >
                WV_FRAGMENT_MILLISECONDS) {
            share->flooder = waiting->key.sender;
            share->pushed_out = 0;
            share->since = waiting->packet.milliseconds;
        }
        share->pushed_out++;
    }
    drop_oldest(pending, worker);
}

static uint64_t *
chain_of(struct wv_pending_queue *pending, uint32_t tag)
{
    return &pending->by_tag[(tag >> 16) % WV_PENDING_BUCKETS];
}

bool
wv_pending_add(struct wv_pending_queue *pending, struct wv_worker *worker,
               const struct wv_packet *packet,
               const struct wv_pending_key *key, const void *note)
{
    uint64_t *chain = chain_of(pending, key->tag);
    struct wv_pending_share *share = wv_pending_share(pending, key->sender);
    uint32_t size = packet->size;
    uint64_t start = pending->bytes_used;
    struct wv_pending_packet *waiting;

    if (key->tag != WV_PENDING_GUARDED &&
        wv_pending_is_flooded_by(pending, key->sender, packet->milliseconds))
        return false;
    if (size > WV_PENDING_MAX_FRAME ||
        share->packets >= WV_PENDING_PACKETS_PER_SENDER ||
        share->bytes + size > WV_PENDING_BYTES_PER_SENDER)
        return false;
    if (start % WV_PENDING_BYTES + size > WV_PENDING_BYTES)
        start += WV_PENDING_BYTES - start % WV_PENDING_BYTES;
    pending->bytes_used = start + size;
    while (!wv_pending_is_empty(pending) &&
           (pending->newest - pending->oldest == WV_PENDING_PACKETS ||
            pending->bytes_used - oldest(pending)->start > WV_PENDING_BYTES))
        push_out_oldest(pending, worker);

    waiting = &pending->ring[pending->newest++ % WV_PENDING_PACKETS];
    waiting->packet = *packet;
    waiting->packet.data =
        memcpy(pending->bytes + start % WV_PENDING_BYTES, packet->data, size);
    waiting->key =
        (struct wv_pending_key){key->inbound, key->tag, key->sender};
    waiting->start = start;
    if (note)
        memcpy(waiting->note, note, sizeof(waiting->note));
    waiting->is_ready = false;
    waiting->datagram = 0;
    waiting->fate = NULL;
    if (key->tag == WV_PENDING_GUARDED) {
        pending->has_guarded = true;
    } else {
        waiting->next = *chain;
        *chain = pending->newest;
    }
    share->packets++;
    share->bytes += size;
    *(wv_word_pair *)worker->stats->held += 1;
    return true;
}

void
wv_pending_release(struct wv_pending_queue *pending, uint32_t tag)
{
    uint64_t link = *chain_of(pending, tag);
    struct wv_pending_packet *waiting;

    for (unsigned steps = 0;
         steps < MAX_SEARCH && (waiting = linked(pending, link)) &&
         pending->ready_count < WV_PENDING_PACKETS;
         steps++, link = waiting->next) {
        if (waiting->key.tag == tag && !waiting->is_ready) {
            waiting->is_ready = true;
            pending->ready[pending->ready_count++] = link;
        }
    }
}

void
wv_pending_release_guarded(struct wv_pending_queue *pending)
{
    struct wv_pending_packet *waiting;

    for (uint64_t link = pending->newest;
         (waiting = linked(pending, link)) &&
         pending->ready_count < WV_PENDING_PACKETS;
         link--) {
        if (waiting->key.tag == WV_PENDING_GUARDED && !waiting->is_ready) {
            waiting->is_ready = true;
            pending->ready[pending->ready_count++] = link;
        }
    }
    pending->has_guarded = false;
}

/* A datagram's tag is odd, so a first fragment never releases these. */
static uint32_t
tag_of_sender(uint32_t sender)
{
    return (sender | 2) & ~1u;
}

unsigned
wv_pending_gather(struct wv_pending_queue *pending, struct wv_worker *worker,
                  uint32_t sender, uint32_t datagram, uint32_t now,
                  struct wv_pending_packet **found)
{
    uint32_t arrival = ++wv_pending_share(pending, sender)->arrivals;
    uint64_t *link = chain_of(pending, tag_of_sender(sender));
    struct wv_pending_packet *waiting;
    unsigned count = 0;

    for (unsigned steps = 0;
         steps < MAX_SEARCH && (waiting = linked(pending, *link)); steps++) {
        if (waiting->packet.data && waiting->datagram && !waiting->is_ready &&
            waiting->key.sender == sender) {
            if (arrival - waiting->arrival >= WV_PENDING_PACKETS_PER_SENDER ||
                wv_fragment_age(now, waiting->packet.milliseconds) >
                    WV_FRAGMENT_MILLISECONDS)
                leave_and_count(pending, worker, waiting,
                                wv_pending_drop_reason(waiting));
            else if (waiting->datagram == datagram)
                found[count++] = waiting;
        }
        /* Unlinks what has left, which would lengthen every later search. */
        if (waiting->packet.data)
            link = &waiting->next;
        else
            *link = waiting->next;
    }
    return count;
}

bool
wv_pending_add_fragment(struct wv_pending_queue *pending,
                        struct wv_worker *worker,
                        const struct wv_packet *packet, uint32_t sender,
                        uint32_t datagram, const void *note)
{
    struct wv_pending_key key = {1, tag_of_sender(sender), sender};

    if (!wv_pending_add(pending, worker, packet, &key, note))
        return false;
    wv_pending_newest(pending)->datagram = datagram;
    wv_pending_newest(pending)->arrival =
        wv_pending_share(pending, sender)->arrivals;
    return true;
}

void
wv_pending_settle(struct wv_pending_queue *pending, struct wv_worker *worker,
                  struct wv_pending_packet *waiting, uint32_t reason)
{
    leave_and_count(pending, worker, waiting, reason);
    /* The ring steps back over them, so that a steady stream of fragments
     * evicts no other packet. */
    while (!wv_pending_is_empty(pending) &&
           (waiting = wv_pending_newest(pending))->datagram &&
           !waiting->packet.data) {
        uint64_t *chain = chain_of(pending, waiting->key.tag);

        if (*chain == pending->newest)
            *chain = waiting->next;
        pending->bytes_used = waiting->start;
        pending->newest--;
    }
}

void
wv_pending_release_one(struct wv_pending_queue *pending,
                       struct wv_pending_packet *waiting)
{
    uint64_t age =
        (uint64_t)(wv_pending_newest(pending) - waiting) % WV_PENDING_PACKETS;

    if (pending->ready_count < WV_PENDING_PACKETS) {
        waiting->is_ready = true;
        pending->ready[pending->ready_count++] = pending->newest - age;
    }
}

struct wv_pending_packet *
wv_pending_take(struct wv_pending_queue *pending, struct wv_worker *worker)
{
    while (pending->ready_count) {
        /* From the end, so that a datagram's fragments leave in the order of
         * their arrival. */
        struct wv_pending_packet *waiting =
            linked(pending, pending->ready[--pending->ready_count]);

        if (!waiting)
            continue;
        /* A copy, since the packet may come straight back into the ring. */
        pending->taken = *waiting;
        pending->taken.packet.data = memcpy(
            pending->taken_bytes, waiting->packet.data, waiting->packet.size);
        leave(pending, worker, waiting);
        return &pending->taken;
    }
    return NULL;
}

void
wv_pending_expire(struct wv_pending_queue *pending, struct wv_worker *worker,
                  uint32_t now)
{
    while (!wv_pending_is_empty(pending) &&
           (!oldest(pending)->packet.data ||
            wv_fragment_age(now, oldest(pending)->packet.milliseconds) >
                WV_FRAGMENT_MILLISECONDS))
        drop_oldest(pending, worker);
}

void
wv_pending_clear(struct wv_pending_queue *pending, struct wv_worker *worker)
{
    while (!wv_pending_is_empty(pending))
        drop_oldest(pending, worker);
}
