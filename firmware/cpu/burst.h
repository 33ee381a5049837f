/* SPDX-License-Identifier: Apache-2.0
 *
 * The data plane on a CPU, which takes a burst of packets through each step of
 * microc/pipeline.h. A set of a burst's packets is a mask: bit n is task n. */
#ifndef WV_BURST_H
#define WV_BURST_H

#include "engines/engines.h"
#include "lispp/job.h"
#include "net/verdict.h"
#include "pending.h"
#include "split.h"

#define WV_BURST_SIZE WV_MAX_BLOCKS

/* In place of a reason: a copy waits in the pending queue, to count later. */
#define WV_QUEUED WV_REASON_COUNT

enum wv_direction {
    WV_OUTBOUND = 0,
    WV_INBOUND = 1,
    WV_EITHER_WAY /* For a capture of both: the packet's addresses decide. */
};

/* The job comes first, so a pointer to its block is also one to the task. */
struct wv_task {
    struct wv_job job; /* Its `reason` is the packet's, from any module. */
    struct wv_packet packet;
    uint32_t inbound; /* LISPP's copy of the task's bit in burst->inbound. */
    const void
        *note; /* WV_PENDING_NOTE_SIZE bytes to queue with it, if set. */
};

struct wv_burst {
    /* The caller sets these, and each task's packet. */
    struct wv_task tasks[WV_BURST_SIZE];
    struct wv_pending_queue *pending; /* Without one, nothing can wait. */
    struct wv_split *split;           /* Without one, nothing is split. */
    bool guesses_direction;           /* For WV_EITHER_WAY. */

    /* The results, with each task's reason. A packet that is dropped and yet
     * has an egress port has become the ICMP error that answers it. */
    uint64_t egress[WV_MAX_PORTS]; /* The packets that leave by each port. */
    uint64_t inbound;
    uint64_t were_split; /* These have earlier parts in `split`. */

    struct wv_worker *worker;
    unsigned count, port;
    uint64_t undecided;
    uint64_t planned;    /* By LISPP, so that each job's `pool` is set. */
    uint32_t offered;    /* The features of the modules that have seen it. */
    bool has_directions; /* `inbound` is known. */
};

/* Runs and counts the first `count` packets, which arrived on `port` and have
 * been parsed. The worker is inside a bank. Afterwards, wv_pending_take() may
 * have more packets to run. */
void wv_burst_run(struct wv_worker *worker, struct wv_burst *burst,
                  unsigned count, unsigned port);

/* Whether packets may move and change their size in this bank. If so, the
 * caller sets their head and tail room. */
WV_INLINE bool
wv_may_resize(struct wv_worker *worker)
{
    return wv_bank_word(worker, WV_BANK_AT_MODULES) & WV_RESIZES;
}

/* A bit for each of the first `ports` by which task `number` leaves. */
WV_INLINE uint32_t
wv_egress_of(const struct wv_burst *burst, unsigned number, unsigned ports)
{
    uint32_t egress = 0;

    while (ports--)
        egress = 2 * egress + (burst->egress[ports] >> number & 1);
    return egress;
}

/* Each module defines its steps in its own steps.c. */
#define WV_DECLARE_STEP(module, step, feature)                                \
    void wv_##module##_##step(struct wv_burst *burst);
WV_EACH_STEP(WV_DECLARE_STEP)
#define WV_RUN_STEP(module, step) wv_##module##_##step(burst)

/* The task of the lowest bit in `chosen`, which is not 0. */
WV_INLINE struct wv_task *
wv_first_task(struct wv_task *tasks, uint64_t chosen)
{
    return tasks + (size_t)__builtin_ctzll(chosen);
}

/* Gives the first of `chosen` its verdict. It must have no egress yet. */
WV_INLINE void
wv_decide(struct wv_burst *burst, uint64_t chosen, struct wv_verdict verdict)
{
    uint64_t bit = chosen & -chosen;

    wv_first_task(burst->tasks, chosen)->job.reason = verdict.reason;
    burst->undecided &= ~bit;
    for (uint32_t ports = verdict.egress; ports; ports &= ports - 1)
        burst->egress[__builtin_ctz(ports)] |= bit;
}

WV_INLINE void
wv_decide_rest(struct wv_burst *burst, uint32_t reason)
{
    while (burst->undecided)
        wv_decide(burst, burst->undecided,
                  wv_default_verdict(reason, burst->port != WV_INSIDE));
}

#endif
