/* SPDX-License-Identifier: Apache-2.0
 *
 * The pending queue, for packets that must wait: orphan fragments, which came
 * before their first fragment (RFC 4787, REQ-14); fragments that are to be
 * reassembled; and new flows during a rotation's guard. It is a ring, so a
 * flood evicts the oldest packets and takes no more memory. Each sender has a
 * small quota, and one that floods is refused. */
#ifndef WV_PENDING_H
#define WV_PENDING_H

#include <stdbool.h>

#include "lispp/fragment.h"
#include "packet.h"
#include "platform.h"

#define WV_PENDING_PACKETS 4096
#define WV_PENDING_BYTES (4u << 20)
#define WV_PENDING_MAX_FRAME 16384
/* Enough for the largest datagram at the smallest common MTU. */
#define WV_PENDING_PACKETS_PER_SENDER 128
#define WV_PENDING_BYTES_PER_SENDER (256u << 10)
#define WV_PENDING_BUCKET_BITS 10
#define WV_PENDING_BUCKETS (1u << WV_PENDING_BUCKET_BITS)
#define WV_PENDING_NOTE_SIZE 64
#define WV_PENDING_GUARDED 0 /* A tag that no datagram has. */

struct wv_pending_key {
    uint32_t inbound;
    uint32_t tag;    /* The datagram's. */
    uint32_t sender; /* A hash of its address. */
};

struct wv_pending_packet {
    struct wv_packet packet; /* Its data is NULL once it has left. */
    struct wv_pending_key key;
    bool is_ready;
    /* Only for reassembly: its datagram's tag, and its share's `arrivals` when
     * it came. Its key's tag is then its sender's. */
    uint32_t datagram, arrival;
    uint32_t
        *fate; /* If set, this gets the reason that it is counted under. */
    uint64_t start; /* In the ring of bytes, before the modulus. */
    /* A link is a serial number plus one. A link to an evicted packet just
     * ends its chain, so removing a packet updates no other. */
    uint64_t next;
    uint64_t note[WV_PENDING_NOTE_SIZE / 8]; /* The caller's own. */
};

/* What the senders of one bucket have in the ring. */
struct wv_pending_share {
    uint32_t packets, bytes;
    uint32_t arrivals; /* Of fragments for reassembly. It wraps. */
    /* The last of those senders to have fragments evicted, how many, and since
     * when. Only that sender is refused, and only for a fragment's
     * time-out. */
    uint32_t flooder, pushed_out, since;
};

/* Starts zeroed. */
struct wv_pending_queue {
    uint64_t oldest, newest, bytes_used;
    uint64_t by_tag[WV_PENDING_BUCKETS]; /* Chains, the newest first. */
    bool has_guarded;
    unsigned ready_count;
    uint64_t ready[WV_PENDING_PACKETS];
    struct wv_pending_share by_sender[WV_PENDING_BUCKETS];
    _Alignas(64) struct wv_pending_packet ring[WV_PENDING_PACKETS];
    uint8_t bytes[WV_PENDING_BYTES];
    struct wv_pending_packet taken;
    uint8_t taken_bytes[WV_PENDING_MAX_FRAME];
};

WV_INLINE struct wv_pending_share *
wv_pending_share(struct wv_pending_queue *pending, uint32_t sender)
{
    return &pending->by_sender[sender >> (32 - WV_PENDING_BUCKET_BITS)];
}

/* Whether to refuse a sender's fragments. A flood then costs no copying, and
 * cannot evict other senders' fragments. */
WV_INLINE bool
wv_pending_is_flooded_by(struct wv_pending_queue *pending, uint32_t sender,
                         uint32_t now)
{
    const struct wv_pending_share *share = wv_pending_share(pending, sender);

    return (share->flooder == sender) &
           (share->pushed_out >= WV_PENDING_PACKETS_PER_SENDER) &
           (wv_fragment_age(now, share->since) <= WV_FRAGMENT_MILLISECONDS);
}

/* Copies a packet in, with its note if it has one. Returns false if there is
 * no room. While it waits, it is counted as `held` and under no reason. */
bool wv_pending_add(struct wv_pending_queue *pending, struct wv_worker *worker,
                    const struct wv_packet *packet,
                    const struct wv_pending_key *key, const void *note);

/* Makes a datagram's fragments ready, now that its first fragment has come. */
void wv_pending_release(struct wv_pending_queue *pending, uint32_t tag);

void wv_pending_release_guarded(struct wv_pending_queue *pending);

/* Call it for each inbound fragment that is to be reassembled. It finds the
 * waiting ones with that `datagram` tag, the newest first, and returns their
 * number. It also drops any that a whole quota of the sender's fragments have
 * overtaken, as Linux's ipfrag_max_dist does. Otherwise a lossy path would
 * fill the quota, and old fragments would be joined to new ones with the same
 * identification (RFC 4963). */
unsigned wv_pending_gather(struct wv_pending_queue *pending,
                           struct wv_worker *worker, uint32_t sender,
                           uint32_t datagram, uint32_t now,
                           struct wv_pending_packet **found);

/* As wv_pending_add(), for wv_pending_gather() to find. */
bool wv_pending_add_fragment(struct wv_pending_queue *pending,
                             struct wv_worker *worker,
                             const struct wv_packet *packet, uint32_t sender,
                             uint32_t datagram, const void *note);

/* For a packet that was found: count it and forget it, or make it ready. */
void wv_pending_settle(struct wv_pending_queue *pending,
                       struct wv_worker *worker,
                       struct wv_pending_packet *waiting, uint32_t reason);
void wv_pending_release_one(struct wv_pending_queue *pending,
                            struct wv_pending_packet *waiting);

/* The packet that was added last. */
WV_INLINE struct wv_pending_packet *
wv_pending_newest(struct wv_pending_queue *pending)
{
    return &pending->ring[(pending->newest - 1) % WV_PENDING_PACKETS];
}

/* The reason to count if a waiting packet is dropped. */
WV_INLINE uint32_t
wv_pending_drop_reason(const struct wv_pending_packet *waiting)
{
    if (waiting->datagram)
        return WV_REASON_ESP_FRAGMENT;
    return waiting->key.tag == WV_PENDING_GUARDED ? WV_REASON_ROTATION_GUARD
                                                  : WV_REASON_FRAGMENT_MISS;
}

/* Returns a ready packet, to go through the data plane again, or NULL. It
 * lasts until the next call. */
struct wv_pending_packet *wv_pending_take(struct wv_pending_queue *pending,
                                          struct wv_worker *worker);

/* These drop and count what has waited too long by `now`, or everything. */
void wv_pending_expire(struct wv_pending_queue *pending,
                       struct wv_worker *worker, uint32_t now);
void wv_pending_clear(struct wv_pending_queue *pending,
                      struct wv_worker *worker);

WV_INLINE bool
wv_pending_is_empty(const struct wv_pending_queue *pending)
{
    return pending->oldest == pending->newest;
}

#endif
