/* SPDX-License-Identifier: Apache-2.0 */
#include "program.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>

#include <rte_eal.h>
#include <rte_launch.h>
#include <rte_log.h>

#include "confine.h"
#include "links.h"

bool
wv_program_open(struct wv_program *program, int argc, char **argv,
                int argument_count, int max_ports)
{
    int taken, first_port;

    /* The supervisor gets these too, and then stops this program cleanly. */
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    rte_openlog_stream(stderr);
    setlinebuf(stdout);
    taken = rte_eal_init(argc, argv);
    first_port = taken + 3 + argument_count;
    if (taken < 0 || argc <= first_port || argc - first_port > max_ports) {
        fprintf(stderr, "DPDK did not start\n");
        exit(EXIT_FAILURE);
    }
    program->descriptor = (int)strtol(argv[taken + 1], NULL, 10);
    program->mtu = (unsigned)strtoul(argv[taken + 2], NULL, 10);
    program->arguments = &argv[taken + 3];
    program->cores = RTE_MIN(rte_lcore_count() - 1, (unsigned)WV_MAX_WORKERS);
    puts("waiting");
    if (getchar() == EOF)
        return false;
    for (int i = first_port; i < argc; i++) {
        if (!wv_port_open(&program->ports[program->port_count++], argv[i]))
            return false;
    }
    return true;
}

void *
wv_program_reserve(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    return memory == MAP_FAILED ? NULL : memory;
}

void
wv_program_launch(int (*run)(void *), void *argument)
{
    static unsigned core = (unsigned)-1;
    int error;

    if (core == (unsigned)-1 && !wv_confine())
        exit(EXIT_FAILURE);
    core = rte_get_next_lcore(core, 1, 0);
    error = rte_eal_remote_launch(run, argument, core);
    if (error) {
        fprintf(stderr, "cannot start a worker: %s\n", rte_strerror(-error));
        exit(EXIT_FAILURE);
    }
}

static const char *
as_json(bool value)
{
    return value ? "true" : "false";
}

static void
report_port(const struct wv_port *port)
{
    uint64_t received = 0, sent = 0;
    uint64_t missed = __atomic_load_n(&port->missed, __ATOMIC_RELAXED);

    for (unsigned device = 0; device < port->device_count; device++) {
        struct rte_eth_stats stats = {0};

        rte_eth_stats_get(port->devices[device], &stats);
        received += stats.ipackets;
        sent += stats.opackets;
        missed += stats.imissed + stats.ierrors;
    }
    printf("{\"driver\": \"%s\", \"queues\": %u, \"received\": %" PRIu64
           ", \"sent\": %" PRIu64 ", \"missed\": %" PRIu64
           ", \"unsent\": %" PRIu64 ", \"discarded\": %" PRIu64
           ", \"filters_addresses\": %s, \"link\": %s, \"link_is_fixed\": %s}",
           port->driver, port->queues, received, sent, missed,
           __atomic_load_n(&port->unsent, __ATOMIC_RELAXED),
           __atomic_load_n(&port->discarded, __ATOMIC_RELAXED),
           as_json(port->filters_addresses), as_json(wv_port_link_is_up(port)),
           as_json(port->link.is_fixed));
}

void
wv_program_report(const struct wv_program *program, void (*members)(void))
{
    putchar('{');
    members();
    for (unsigned i = 0; i < program->port_count; i++) {
        fputs(i ? ", " : ", \"ports\": [", stdout);
        report_port(&program->ports[i]);
    }
    puts("]}");
}

void
wv_program_serve(struct wv_program *program, void (*members)(void))
{
    unsigned port = 0;

    for (int letter = '\n'; letter != EOF; letter = getchar()) {
        if (letter == '\n') {
            wv_program_report(program, members);
            port = 0;
        } else if (port < program->port_count) {
            wv_port_link_set(&program->ports[port++], letter);
        }
    }
}

int
wv_program_close(struct wv_program *program, bool started)
{
    for (unsigned i = 0; i < program->port_count; i++) {
        struct wv_port *port = &program->ports[i];

        for (unsigned device = 0; device < port->device_count; device++)
            rte_eth_dev_stop(port->devices[device]);
        wv_port_link_end(port);
        for (unsigned device = 0; device < port->device_count; device++)
            rte_eth_dev_close(port->devices[device]);
    }
    rte_eal_cleanup();
    return started ? EXIT_SUCCESS : EXIT_FAILURE;
}
