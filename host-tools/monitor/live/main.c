/* SPDX-License-Identifier: Apache-2.0
 *
 * The monitor on DPDK. It runs as program.h describes, with the feeds'
 * settings in FD, and reports once more when it has stopped:
 *
 *     wireveil-monitor EAL-OPTIONS -- FD MTU BUFFERS TAPS OUTPUTS PORT...
 *
 * The first TAPS ports are taps. OUTPUTS has a word for each feed: its
 * socket's descriptor, or "port" for the next of the ports. With no taps, FD
 * carries a finished feed, which is sent out of the one port. */
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rte_launch.h>

#include "program.h"
#include "rss.h"
#include "worker.h"

enum { ARGUMENT_BUFFERS, ARGUMENT_TAPS, ARGUMENT_OUTPUTS, ARGUMENT_COUNT };

static struct wv_program program;
static struct mon_shared shared = {.taps = program.ports};
static struct mon_worker *workers;
static unsigned worker_count, output_count;

static unsigned
number_in(const char *text)
{
    return (unsigned)strtoul(text, NULL, 10);
}

static bool
load_monitor(int descriptor)
{
    struct stat status;
    void *settings =
        fstat(descriptor, &status)
            ? MAP_FAILED
            : mmap(NULL, status.st_size, PROT_READ, MAP_SHARED, descriptor, 0);

    if (settings != MAP_FAILED) {
        shared.monitor = mon_monitor_new(mon_span_of(settings, status.st_size),
                                         worker_count);
        munmap(settings, status.st_size);
    }
    close(descriptor);
    if (shared.monitor) {
        shared.outputs = wv_program_reserve(shared.monitor->feed_count *
                                            sizeof(*shared.outputs));
        workers = wv_program_reserve(worker_count * sizeof(*workers));
    }
    if (!shared.outputs || !workers)
        fprintf(stderr, "cannot reserve the feeds' memory; lower `memory`\n");
    return shared.outputs && workers;
}

static bool
start_outputs(char *words)
{
    unsigned next_port = shared.tap_count;

    while (output_count < shared.monitor->feed_count) {
        struct mon_output *output = &shared.outputs[output_count];
        const char *word = strsep(&words, ",");

        if (!word)
            return false;
        if (strcmp(word, "port") == 0 && next_port < program.port_count)
            output->port = &program.ports[next_port++];
        else
            output->socket = (int)number_in(word);
        if (!mon_output_start(output, output_count++, worker_count,
                              program.mtu))
            return false;
    }
    return true;
}

static bool
start_taps(unsigned buffers)
{
    mon_rss_init(worker_count);
    for (unsigned i = 0; i < worker_count; i++) {
        char name[RTE_RING_NAMESIZE];

        snprintf(name, sizeof(name), "inbox%u", i);
        shared.inboxes[i] = rte_ring_create(name, MON_INBOX_SIZE,
                                            SOCKET_ID_ANY, RING_F_SC_DEQ);
        if (!shared.inboxes[i])
            return false;
    }
    for (unsigned i = 0; i < shared.tap_count; i++) {
        /* Others' inboxes and caches hold some. */
        shared.taps[i].spare_buffers =
            buffers +
            (worker_count > 1) *
                (MON_INBOX_SIZE + worker_count * RTE_MEMPOOL_CACHE_MAX_SIZE);
        if (!mon_port_start(&shared.taps[i], worker_count, program.mtu))
            return false;
        mon_rss_configure_port(&shared.taps[i]);
    }
    return true;
}

static bool
start(char **arguments)
{
    shared.tap_count = number_in(arguments[ARGUMENT_TAPS]);
    if (!shared.tap_count) {
        if (!mon_port_start(program.ports, 1, program.mtu))
            return false;
        wv_program_launch(mon_relay_run, &program);
        return true;
    }
    shared.receiving = worker_count = program.cores;
    if (!worker_count || !load_monitor(program.descriptor) ||
        !start_outputs(arguments[ARGUMENT_OUTPUTS]) ||
        !start_taps(number_in(arguments[ARGUMENT_BUFFERS])))
        return false;
    for (unsigned i = 0; i < worker_count; i++) {
        workers[i].shared = &shared;
        workers[i].number = i;
        wv_program_launch(mon_worker_run, &workers[i]);
    }
    return true;
}

static void
report(void)
{
    uint64_t handed_on = 0, missed = 0;

    for (unsigned i = 0; i < worker_count; i++) {
        handed_on += __atomic_load_n(&workers[i].handed_on, __ATOMIC_RELAXED);
        missed += __atomic_load_n(&workers[i].missed, __ATOMIC_RELAXED);
    }
    printf("\"workers\": %u, \"handed_on\": %" PRIu64 ", \"missed\": %" PRIu64,
           worker_count, handed_on, missed);
    if (shared.monitor) {
        fputs(", \"feeds\": ", stdout);
        mon_monitor_report(shared.monitor, stdout);
    }
}

static void
serve(void)
{
    bool stopped = true;

    wv_program_serve(&program, report);
    __atomic_store_n(&shared.stopping, true, __ATOMIC_RELAXED);
    rte_eal_mp_wait_lcore();
    /* The wait above already synchronizes, but TSan cannot see that. */
    (void)__atomic_load_n(&shared.finished, __ATOMIC_ACQUIRE);
    for (unsigned i = 0; i < output_count; i++)
        stopped &= mon_output_stop(&shared.outputs[i]);
    wv_program_report(&program, report);
    /* A port cannot be closed under a thread that is still inside its driver.
     */
    if (!stopped)
        _exit(EXIT_SUCCESS);
}

int
main(int argc, char **argv)
{
    bool started = wv_program_open(&program, argc, argv, ARGUMENT_COUNT,
                                   RTE_MAX_ETHPORTS) &&
                   start(program.arguments);

    if (started)
        serve();
    for (unsigned i = 0; !started && i < output_count; i++)
        mon_output_stop(&shared.outputs[i]);
    mon_monitor_free(shared.monitor);
    return wv_program_close(&program, started);
}
