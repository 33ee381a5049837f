/* SPDX-License-Identifier: Apache-2.0
 *
 * Each thread is a coroutine, which yields at every access to memory other
 * than Local Memory. The access takes a random time, and a microengine runs
 * one thread at once, so a sibling's long turn delays a thread as on a card.
 *
 * Each island has its own copy of the plugin. Within an island, the scheduler
 * swaps each thread's and each microengine's Local Memory in and out. */
#include "card_threads.h"

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include "card_contents.h"

#define SIBLINGS 4
#define MAX_ENGINES (WV_RUNTIME_THREADS / SIBLINGS)
#define MAX_IDLE_SWITCHES 400000
/* The only measure of work here is a load or store. AES makes one in about
 * this many cycles. */
#define CYCLES_PER_ACCESS 5

/* The linker script that card_build.py writes defines these. */
extern uint8_t runtime_data[], island_memory[], chip_memory[], memory_end[];
#define DECLARE(n) extern uint8_t thread_##n[], engine_##n[], end_##n[];
ISLANDS(DECLARE)

/* Addresses that several owners use in turn. `saved` is the present one's. */
struct overlay {
    uint8_t *start, *end, *saved;
};

#define LIST(n) {n, {thread_##n, engine_##n, 0}, {engine_##n, end_##n, 0}},
static struct island {
    uint32_t number;
    struct overlay thread, engine;
} islands[] = {ISLANDS(LIST)};
#define ISLAND_COUNT (sizeof(islands) / sizeof(*islands))
static struct overlay runtime = {runtime_data, island_memory, 0};

static struct engine {
    uint8_t *memory;
    uint32_t free_at, locks;
} engines[MAX_ENGINES];

static struct thread {
    ucontext_t start;
    jmp_buf resume;
    uint8_t *memory, *runtime;
    uint32_t ready_at, job, is_busy, has_started;
    uint32_t locks;
    const void *lock[2];
    uint8_t stack[32768];
} threads[WV_RUNTIME_THREADS], *current;

struct run run;
struct job jobs[MAX_JOBS];
struct access accesses[MAX_ACCESSES];
uint32_t island;

/* Threads switch by _longjmp. swapcontext would set the signal mask each time,
 * which is most of an emulated run. */
static jmp_buf scheduler;
static uint32_t now, switches, last_progress, next_job;

/* Marsaglia's xorshift. */
static uint32_t
below(uint32_t limit)
{
    run.seed ^= run.seed << 13;
    run.seed ^= run.seed >> 17;
    run.seed ^= run.seed << 5;
    return run.seed % limit;
}

static void
yield_for(uint32_t cycles)
{
    current->ready_at = now + cycles;
    if (!_setjmp(current->resume))
        _longjmp(scheduler, 1);
}

void
wv_runtime_sleep(uint32_t cycles)
{
    if (current)
        yield_for(cycles);
}

/* It comes back after a random time, since a loop that polls as fast as a
 * microengine would make the tests slow. */
void
wv_runtime_yield(void)
{
    if (!current)
        __builtin_trap();
    yield_for(below(400));
}

static void
track_locks(const void *address, enum wv_access kind)
{
    run.refused_locks += kind == WV_LOCK_REFUSED;
    if (kind == WV_LOCK_TAKEN) {
        if (current->locks == 2)
            __builtin_trap();
        current->lock[current->locks++] = address;
    }
    for (uint32_t i = 0; kind == WV_WAITED && i < current->locks; i++) {
        if (current->lock[i] == address && !*(const uint32_t *)address)
            current->lock[i] = current->lock[--current->locks];
    }
}

void
wv_runtime_access(const void *address, uint32_t size, enum wv_access kind)
{
    int is_far = (uintptr_t)address >= (uintptr_t)chip_memory;

    if (!current) {
        if (kind == WV_LOCK_REFUSED)
            __builtin_trap();
        return;
    }
    for (uint32_t at = 0; is_far && at < size; at += 4) {
        if (run.accesses < MAX_ACCESSES)
            accesses[run.accesses] =
                (struct access){current->job, ((uintptr_t)address + at) & ~3u};
        run.accesses++;
    }
    track_locks(address, kind);
    if (kind != WV_POSTED)
        yield_for((is_far ? 150 + below(351) : 20 + below(81)) +
                  (below(256) < run.stalls ? below(50000) : 0));
}

/* The plugin is compiled with -fsanitize=thread, only so that it calls these
 * before each load and store. Those to slow memory are commands on a card. */
#define ON_ACCESS(name)                                                       \
    void on_##name(const void *address) __asm__("__tsan_" #name);             \
    void on_##name(const void *address)                                       \
    {                                                                         \
        now += CYCLES_PER_ACCESS;                                             \
        if ((uintptr_t)address >= (uintptr_t)island_memory &&                 \
            (uintptr_t)address < (uintptr_t)memory_end)                       \
            wv_runtime_access(address, 4, WV_WAITED);                         \
    }
#define ON_EITHER(size) ON_ACCESS(read##size) ON_ACCESS(write##size)
ON_EITHER(1)
ON_EITHER(2)
ON_EITHER(4)
ON_EITHER(8)
ON_EITHER(16)
ON_EITHER(_range)

void on_start(void) __asm__("__tsan_init");
void
on_start(void)
{
}

static void
work(void)
{
    wv_runtime_thread = current - threads;
    for (;;) {
        struct job *job = &jobs[next_job];

        current->job = next_job++;
        current->is_busy = 1;
        job->thread = current - threads;
        job->began = switches;
        job->egress = wv_runtime_receive(&job->arrival);
        job->ended = last_progress = switches;
        current->is_busy = 0;
        yield_for(below(400));
    }
}

static uint8_t *
copy_of(const struct overlay *overlay)
{
    size_t size = overlay->end - overlay->start;

    return memcpy(malloc(size + 1), overlay->start, size);
}

static void
swap_in(struct overlay *overlay, uint8_t *saved)
{
    if (overlay->saved == saved)
        return;
    if (overlay->saved)
        memcpy(overlay->saved, overlay->start, overlay->end - overlay->start);
    memcpy(overlay->start, saved, overlay->end - overlay->start);
    overlay->saved = saved;
}

/* Before the first frame, so that each copy is of the memory as loaded. */
__attribute__((constructor)) static void
create_threads(void)
{
    for (uint32_t n = 0; n < WV_RUNTIME_THREADS; n++) {
        struct island *home = &islands[n / SIBLINGS % ISLAND_COUNT];
        struct thread *thread = &threads[n];

        if (n % SIBLINGS == 0)
            engines[n / SIBLINGS].memory = copy_of(&home->engine);
        thread->memory = copy_of(&home->thread);
        thread->runtime = copy_of(&runtime);
        getcontext(&thread->start);
        thread->start.uc_stack.ss_sp = thread->stack;
        thread->start.uc_stack.ss_size = sizeof(thread->stack);
        makecontext(&thread->start, work, 0);
    }
}

void
threads_start(void)
{
    if (run.jobs > MAX_JOBS || run.engines > MAX_ENGINES)
        abort();
    run.seed = run.seed * 0x9e3779b1u | 1;
    now = switches = last_progress = next_job = 0;
    for (uint32_t n = 0; n < WV_RUNTIME_THREADS; n++)
        threads[n].ready_at = engines[n / SIBLINGS].free_at = below(400);
}

/* Sets `current` to the thread that can run soonest, and `now` to that time.
 * Among siblings, it is the one that has been ready for longest. */
static void
choose(void)
{
    current = NULL;
    for (uint32_t n = 0; n < SIBLINGS * run.engines; n++) {
        struct thread *thread = &threads[n];
        uint32_t start = engines[n / SIBLINGS].free_at;

        if (thread->ready_at > start)
            start = thread->ready_at;
        if ((thread->is_busy || next_job < run.jobs) &&
            (!current || start < now ||
             (start == now && thread->ready_at < current->ready_at))) {
            current = thread;
            now = start;
        }
    }
}

static void
run_current(void)
{
    if (_setjmp(scheduler))
        return;
    if (current->has_started)
        _longjmp(current->resume, 1);
    current->has_started = 1;
    setcontext(&current->start);
}

/* Gives one thread a turn. Returns 0 if there is no more work. */
static int
take_turn(void)
{
    struct engine *engine;
    struct island *home;
    uint32_t start, own_locks, turn;

    choose();
    if (!current)
        return 0;
    if (++switches - last_progress > MAX_IDLE_SWITCHES) {
        fputs("the card's threads are deadlocked\n", stderr);
        abort();
    }
    engine = &engines[(current - threads) / SIBLINGS];
    home = &islands[(engine - engines) % ISLAND_COUNT];
    island = home->number;
    swap_in(&home->engine, engine->memory);
    swap_in(&home->thread, current->memory);
    swap_in(&runtime, current->runtime);
    start = now;
    own_locks = current->locks;
    run_current();
    engine->free_at = now;
    turn = now - start;
    if (turn > run.longest_turn)
        run.longest_turn = turn;
    if (engine->locks > own_locks && turn > run.longest_turn_beside_lock)
        run.longest_turn_beside_lock = turn;
    engine->locks += current->locks - own_locks;
    current = NULL;
    return 1;
}

void
threads_step(void)
{
    for (uint32_t turns = run.pace ? below(run.pace) : 0; turns; turns--)
        take_turn();
}

void
threads_finish(void)
{
    while (take_turn())
        continue;
    run.jobs = run.pace = 0;
}
