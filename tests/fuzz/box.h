/* SPDX-License-Identifier: Apache-2.0
 *
 * One worker of a software device, driven as the software NIC drives it. */
#ifndef FUZZ_BOX_H
#define FUZZ_BOX_H

#include "burst.h"
#include "frames.h"

/* In a frame's `egress`: it was dropped, and what left is the answer to it. */
#define EGRESS_REPLY (1u << 31)
/* There too: it was split, and what left is its last part. */
#define EGRESS_SPLIT (1u << 30)

struct box {
    struct wv_worker worker;
    uint32_t milliseconds;
    uint64_t sent, sent_bytes[2], forwarded;
    /* What left in the last call: that call's frames, then any it woke. */
    struct frame *left[MAX_FRAMES];
    unsigned left_count;
    struct wv_burst burst;
    struct wv_pending_queue pending;
    struct wv_split split;
};

/* The device in one of snapshots.py's files, as if it were just loaded. The
 * number wraps round. */
struct wv_device *fresh_device(unsigned number);

/* A burst's `choice`. All but the last need a snapshot with pins. */
enum {
    ROTATES = 1,
    GUARDS = 2,
    STOPS_LEARNING = 4,
    OVERRIDES = 8,
    GUESSES_DIRECTION = 16
};

/* Does what the host would for a choice. `generation` is the snapshot's. */
void steer_pins(struct wv_device *device, uint32_t choice,
                uint32_t generation);

void box_start(struct box *box, struct wv_device *device, unsigned worker);

/* A burst arrives on a port. Each frame that leaves gets `left` and `egress`.
 */
void box_send(struct box *box, struct frame *frames, unsigned count,
              unsigned port);

/* Drops what is pending, and checks that the counters add up. */
void box_stop(struct box *box);

/* Checks that of any worker's, for so many packets. Returns how many left. */
uint64_t check_stats(const struct wv_stats *stats, uint64_t packets);

#endif
