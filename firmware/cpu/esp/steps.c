/* SPDX-License-Identifier: Apache-2.0
 *
 * ESP on a burst. Each small step runs over all the packets that are left, so
 * that their cache misses and their ciphers overlap. */
#include "lispp/steps.h"
#include "esp/cipher.h"
#include "esp/outbound.h"
#include "esp/too_big.h"
#include "fragmenter.h"
#include "prefetch.h"
#include "reassembly.h"

/* In sequence numbers; see leaps(). */
#define LEAP (1u << 24)

/* One burst's pass through the tunnel tables. The first step enters them, and
 * the last leaves them. */
static __thread struct wv_esp_pass {
    struct wv_esp esp;
    struct wv_burst *burst;
    uint64_t offered, bypassed;
    struct wv_esp_reassembled reassembled;
} this_pass;

/* For a packet that bypasses the tunnels, or is dropped. */
WV_OUTLINE void
set_aside(struct wv_esp_pass *pass, struct wv_esp_task *task, uint32_t reason)
{
    bool is_answered =
        reason == WV_REASON_TOO_BIG &&
        wv_esp_answer_too_big(&pass->esp, task->packet, &task->job);

    if (reason != WV_ESP_BYPASS)
        wv_decide(pass->burst, task->bit,
                  wv_verdict(reason, is_answered << WV_INSIDE));
}

/* By intel-ipsec-mb if the SA's keys are in its form, or else by Micro-C. */
static void
cipher_burst(struct wv_esp *esp, struct wv_esp_task **tasks, unsigned count,
             uint32_t inbound)
{
    struct wv_esp_task *native[WV_BURST_SIZE];
    struct wv_esp_scratch scratch;
    struct wv_esp portable = *esp;
    unsigned natives = 0;

    portable.scratch = &scratch;
    for (unsigned i = 0; i < count; i++) {
        struct wv_esp_task *task = tasks[i];

        if (task->job.flags & WV_ESP_FLAG_NATIVE)
            native[natives++] = task;
        else
            task->is_authentic =
                wv_esp_cipher(&portable, task->packet, &task->job, inbound);
    }
    if (natives)
        wv_esp_native_burst(esp, native, natives, inbound);
}

/* For a packet that is too big. If it may be fragmented, this seals all but
 * its last fragment, and wraps the packet as the last. All go by the packet's
 * own policy, though only the first has its ports. */
WV_OUTLINE uint32_t
fragment_and_wrap(struct wv_esp_pass *pass, struct wv_esp_task *task)
{
    struct wv_esp *esp = &pass->esp;
    struct wv_packet part;
    struct wv_esp_task own = {.job = task->job, .packet = &part};
    struct wv_fragmenter fragmenter;

    if (!pass->burst->split ||
        !wv_esp_may_fragment(task->packet, &task->job.ip))
        return WV_REASON_TOO_BIG;
    fragmenter =
        wv_fragmenter(pass->burst, task->bit, &task->job.ip,
                      wv_esp_word(esp, task->job.sa + WV_ESP_SA_AT_LIMIT));
    for (;;) {
        struct wv_esp_task *next =
            wv_next_fragment(&fragmenter, &part, &own.job.ip) ? &own : task;
        uint32_t reason = wv_esp_wrap(esp, next->packet, &next->job);

        if (next == task || reason != WV_REASON_ESP_ENCRYPTED)
            return reason;
        cipher_burst(esp, &next, 1, 0);
        wv_esp_finish_outer(&part, &own.job);
        wv_keep_fragment(&fragmenter, &part);
    }
}

WV_INLINE uint32_t
wrap(struct wv_esp_pass *pass, struct wv_esp_task *task)
{
    uint32_t reason = wv_esp_wrap(&pass->esp, task->packet, &task->job);

    return WV_UNLIKELY(reason == WV_REASON_TOO_BIG)
               ? fragment_and_wrap(pass, task)
               : reason;
}

/* Takes the first `count` of `live` through a step, with each in turn as
 * `task`, and keeps those for which it gives `wanted`. */
#define KEEP(step, wanted)                                                    \
    do {                                                                      \
        unsigned kept = 0;                                                    \
                                                                              \
        for (unsigned i = 0; i < count; i++) {                                \
            struct wv_esp_task *task = live[i];                               \
            uint32_t reason = (step);                                         \
                                                                              \
            if (WV_LIKELY(reason == (wanted)))                                \
                live[kept++] = task;                                          \
            else                                                              \
                set_aside(pass, task, reason);                                \
        }                                                                     \
        count = kept;                                                         \
    } while (0)

WV_PER_CPU static void
run_outbound(struct wv_esp_pass *pass, struct wv_esp_task **live,
             unsigned count)
{
    struct wv_esp *esp = &pass->esp;
    bool has_many = wv_esp_has_many(esp);

    KEEP(wv_esp_read(esp, task->packet, &task->job, 0), 0);
    if (has_many)
        wv_esp_prefetch_policies(esp, live, count);
    KEEP(wv_esp_judge(esp, pass->burst->worker, task->packet, &task->job, 0),
         WV_REASON_ESP_ENCRYPTED);
    for (unsigned i = 0; has_many && i < count; i++)
        wv_esp_prefetch(esp, wv_esp_tunnel(esp, &live[i]->job, 0));
    for (unsigned i = 0; i < count; i++) {
        wv_esp_find_outbound_sa(esp, &live[i]->job);
        wv_esp_prefetch(esp, live[i]->job.sa);
    }
    if (has_many)
        wv_esp_prefetch_states(esp, live, count);
    KEEP(wrap(pass, task), WV_REASON_ESP_ENCRYPTED);
    cipher_burst(esp, live, count, 0);
    for (unsigned i = 0; i < count; i++) {
        wv_esp_finish_outer(live[i]->packet, &live[i]->job);
        wv_decide(pass->burst, live[i]->bit,
                  wv_default_verdict(WV_REASON_ESP_ENCRYPTED, 0));
    }
}

WV_INLINE uint32_t
classify_inbound(struct wv_esp_pass *pass, struct wv_esp_task *task)
{
    uint32_t reason;

    if (WV_UNLIKELY(task->job.ip.fragment) &&
        (reason = wv_esp_reassemble(&pass->esp, pass->burst,
                                    &pass->reassembled, task)))
        return reason;
    reason = wv_esp_find_inbound_sa(&pass->esp, task->packet, &task->job);
    return reason ? reason : WV_ESP_BYPASS;
}

WV_INLINE void
open_checked(struct wv_esp_pass *pass, struct wv_esp_task **live,
             unsigned count, bool has_many)
{
    struct wv_esp *esp = &pass->esp;

    for (unsigned i = 0; has_many && i < count; i++) {
        const struct wv_esp_job *job = &live[i]->job;

        wv_esp_prefetch(esp, wv_esp_ring_at(wv_esp_state(esp, job),
                                            job->sequence[0] >> 6));
    }
    cipher_burst(esp, live, count, 1);
    KEEP(wv_esp_unwrap(esp, task->packet, &task->job, task->is_authentic),
         WV_REASON_ESP_DECRYPTED);
    if (has_many)
        wv_esp_prefetch_policies(esp, live, count);
    KEEP(wv_esp_accept(esp, &task->job), WV_REASON_ESP_DECRYPTED);
    for (unsigned i = 0; i < count; i++)
        wv_decide(pass->burst, live[i]->bit,
                  wv_default_verdict(WV_REASON_ESP_DECRYPTED, 1));
}

/* Whether it would move the replay window so far that the next packets'
 * extended sequence numbers can be inferred only after it is accepted. */
WV_INLINE bool
leaps(struct wv_esp *esp, const struct wv_esp_job *job)
{
    return job->flags & WV_ESP_FLAG_ESN &&
           wv_esp_sequence(job) >
               wv_esp_pair(esp, wv_esp_state(esp, job) + WV_ESP_STATE_AT_TOP) +
                   LEAP;
}

WV_PER_CPU static void
run_inbound(struct wv_esp_pass *pass, struct wv_esp_task **live,
            unsigned count)
{
    struct wv_esp *esp = &pass->esp;
    bool has_many = wv_esp_has_many(esp);

    KEEP(wv_esp_read(esp, task->packet, &task->job, 1), 0);
    if (has_many)
        wv_esp_prefetch_inbound_sas(esp, live, count);
    KEEP(classify_inbound(pass, task), WV_REASON_ESP_DECRYPTED);
    if (has_many)
        wv_esp_prefetch_states(esp, live, count);
    for (unsigned next = 0; next < count;) {
        unsigned checked = 0;

        while (next < count) {
            struct wv_esp_task *task = live[next++];
            uint32_t reason =
                wv_esp_check_outer(esp, task->packet, &task->job);

            if (WV_UNLIKELY(reason != WV_REASON_ESP_DECRYPTED)) {
                set_aside(pass, task, reason);
                continue;
            }
            live[checked++] = task;
            if (WV_UNLIKELY(leaps(esp, &task->job)))
                break;
        }
        open_checked(pass, live, checked, has_many);
    }
}

static uint32_t
action_of(struct wv_esp *esp, struct wv_esp_task *task, uint32_t inbound)
{
    uint32_t policy;

    wv_esp_read(esp, task->packet, &task->job, inbound);
    policy = wv_esp_find(esp, &task->job, WV_ESP_TABLE_POLICIES);
    return policy ? wv_esp_word(esp, policy + WV_ESP_RULE_AT_ACTION)
                  : WV_ESP_NO_RANK;
}

/* For a capture of both directions. Tunnels decide, then pools, then whichever
 * other policy matches. */
static uint32_t
guess_inbound(struct wv_esp_pass *pass, struct wv_esp_task *task)
{
    struct wv_esp *esp = &pass->esp;
    struct wv_task *whole = wv_first_task(pass->burst->tasks, task->bit);
    uint32_t out, in;

    if (!wv_esp_read(esp, task->packet, &task->job, 1)) {
        if (wv_esp_find_inbound_sa(esp, task->packet, &task->job) ||
            (task->job.ip.fragment && wv_esp_may_be_esp(esp, &task->job)))
            return WV_INBOUND;
        out = action_of(esp, task, 0);
        in = action_of(esp, task, 1);
        if (out == WV_ESP_ACTION_PROTECT || in == WV_ESP_ACTION_PROTECT)
            return out != WV_ESP_ACTION_PROTECT;
        if (out != WV_ESP_NO_RANK &&
            wv_esp_judge_unmatched(pass->burst->worker, task->packet,
                                   &task->job, 1) != WV_ESP_BYPASS)
            return WV_OUTBOUND;
    }
    wv_burst_plan_one(pass->burst->worker, whole, WV_EITHER_WAY);
    return whole->inbound;
}

void
wv_esp_protect(struct wv_burst *burst)
{
    struct wv_esp_task own[WV_BURST_SIZE], *task = own;
    struct wv_esp_task *outbound[WV_BURST_SIZE], *inbound[WV_BURST_SIZE];
    struct wv_esp_pass *pass = &this_pass;
    struct wv_worker *worker = burst->worker;
    unsigned outbounds = 0, inbounds = 0;

    pass->burst = burst;
    pass->offered = burst->undecided;
    pass->esp = (struct wv_esp){
        .words = worker->device->esp,
        .users = ((struct wv_worker_stats *)worker->stats)->esp_users,
        .is_alone = worker->is_alone};
    if (burst->split)
        burst->split->used = 0;
    wv_esp_enter(&pass->esp, worker);
    for (uint64_t rest = burst->undecided; rest; rest &= rest - 1, task++) {
        task->bit = rest & -rest;
        task->packet = &wv_first_task(burst->tasks, rest)->packet;
        if (!burst->has_directions && guess_inbound(pass, task))
            burst->inbound |= task->bit;
        if (burst->inbound & task->bit)
            inbound[inbounds++] = task;
        else
            outbound[outbounds++] = task;
    }
    burst->has_directions = true;
    if (WV_UNLIKELY(pass->esp.mode & WV_ESP_MODE_CLOSED)) {
        wv_decide_rest(burst, WV_REASON_NO_CONFIGURATION);
    } else {
        run_outbound(pass, outbound, outbounds);
        run_inbound(pass, inbound, inbounds);
    }
    pass->bypassed = burst->undecided;
}

WV_PER_CPU void
wv_esp_filter(struct wv_burst *burst)
{
    struct wv_esp_pass *pass = &this_pass;
    uint64_t chosen =
        pass->bypassed & burst->inbound & burst->egress[WV_INSIDE];

    burst->egress[WV_INSIDE] &= ~chosen;
    for (; chosen; chosen &= chosen - 1) {
        struct wv_task *task = wv_first_task(burst->tasks, chosen);
        struct wv_esp_job job;
        uint32_t reason = wv_esp_judge_restored(
            &pass->esp, burst->worker, &task->packet, &job, task->job.reason);

        wv_decide(burst, chosen, wv_default_verdict(reason, 1));
    }
}

void
wv_esp_route(struct wv_burst *burst)
{
    struct wv_esp_pass *pass = &this_pass;
    uint64_t chosen = pass->esp.mode & WV_ESP_MODE_ROUTED ? pass->offered : 0;

    for (; chosen; chosen &= chosen - 1) {
        struct wv_task *task = wv_first_task(burst->tasks, chosen);
        uint64_t bit = chosen & -chosen;
        uint32_t inbound = (burst->inbound & bit) != 0;
        struct wv_esp_job job;

        if (task->job.reason == WV_QUEUED || WV_IS_DROPPED(task->job.reason))
            continue;
        burst->egress[!inbound] &= ~bit;
        wv_decide(burst, bit,
                  wv_esp_next_hop(&pass->esp, &task->packet, &job, inbound,
                                  task->job.reason));
    }
    if (WV_UNLIKELY(pass->reassembled.tasks))
        wv_esp_end_reassembly(&pass->esp, burst, &pass->reassembled);
    wv_esp_count_out(&pass->esp);
}
