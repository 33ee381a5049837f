/* SPDX-License-Identifier: Apache-2.0
 *
 * The software NIC, as `wireveil run` starts it:
 *
 *     wireveil-nic EAL-OPTIONS -- MEMORY-FD MTU INSIDE OUTSIDE
 *
 * Keys reach it only through that memory. It prints a line of JSON once it is
 * forwarding, and another for each line of standard input. It stops when that
 * input ends, so it never outlives its supervisor with keys going stale. */
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>

#include <rte_eal.h>
#include <rte_ethdev.h>
#include <rte_launch.h>

#include "buffers.h"
#include "forwarder.h"

static struct wv_port ports[WV_SIDES];
static struct wv_forwarder *forwarders;
static unsigned workers;

static bool
start_ports(unsigned mtu)
{
    struct rte_mempool *pools[WV_MAX_WORKERS];

    workers = RTE_MIN(rte_lcore_count() - 1, (unsigned)WV_MAX_WORKERS);
    for (enum wv_side side = WV_INSIDE; side < WV_SIDES; side++) {
        if (!wv_port_open(&ports[side]))
            return false;
        workers = RTE_MIN(workers, wv_port_max_workers(&ports[side]));
    }
    if (workers == 0 ||
        ports[WV_INSIDE].devices[0] == ports[WV_OUTSIDE].devices[0]) {
        fprintf(stderr, "it takes two ports that both receive and send\n");
        return false;
    }
    for (enum wv_side side = WV_INSIDE; side < WV_SIDES; side++) {
        if (!wv_port_queues_are_fixed(&ports[side]))
            ports[side].queues = workers;
    }
    /* Zeroed, aligned, and taking no memory until fragments are held. */
    forwarders =
        mmap(NULL, workers * sizeof(*forwarders), PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (forwarders == MAP_FAILED) {
        perror("cannot allocate the workers");
        return false;
    }
    for (unsigned i = 0; i < workers; i++) {
        pools[i] = wv_buffers_create(ports, i, workers, mtu);
        forwarders[i].pool = pools[i];
        if (!pools[i])
            return false;
    }
    return wv_port_start(&ports[WV_INSIDE], workers, mtu, pools) &&
           wv_port_start(&ports[WV_OUTSIDE], workers, mtu, pools);
}

static void
launch_workers(struct wv_device *device)
{
    unsigned core = (unsigned)-1;

    for (unsigned i = 0; i < workers; i++) {
        forwarders[i].worker = wv_worker_of(device, i);
        forwarders[i].ports = ports;
        forwarders[i].number = i;
        forwarders[i].step = workers;
        core = rte_get_next_lcore(core, 1, 0);
        rte_eal_remote_launch(wv_forwarder_run, &forwarders[i], core);
    }
}

static void
report(void)
{
    printf("{\"workers\": %u, \"ports\": [", workers);
    for (enum wv_side side = WV_INSIDE; side < WV_SIDES; side++) {
        uint64_t unsent = 0;

        for (unsigned i = 0; i < workers; i++)
            unsent +=
                __atomic_load_n(&forwarders[i].unsent[side], __ATOMIC_RELAXED);
        fputs(side == WV_INSIDE ? "" : ", ", stdout);
        wv_port_report(&ports[side], unsent, stdout);
    }
    puts("]}");
    fflush(stdout);
}

static struct wv_device *
map_device(int descriptor)
{
    struct wv_device *device =
        mmap(NULL, sizeof(*device), PROT_READ | PROT_WRITE, MAP_SHARED,
             descriptor, 0);

    if (device == MAP_FAILED || device->control.magic != WV_MAGIC ||
        device->control.layout_version != WV_LAYOUT_VERSION) {
        fprintf(stderr, "no registers of this version were handed over\n");
        return NULL;
    }
    madvise(device, sizeof(*device), MADV_DONTDUMP);
    return device;
}

static bool
serve(char **arguments)
{
    struct wv_device *device = map_device((int)strtol(arguments[0], NULL, 10));
    bool started;
    int request;

    ports[WV_INSIDE].name = arguments[2];
    ports[WV_OUTSIDE].name = arguments[3];
    started = device && start_ports((unsigned)strtoul(arguments[1], NULL, 10));
    if (started) {
        launch_workers(device);
        report();
        while ((request = getchar()) != EOF) {
            if (request == '\n')
                report();
        }
        for (unsigned i = 0; i < workers; i++)
            __atomic_store_n(&forwarders[i].stopping, true, __ATOMIC_RELAXED);
        rte_eal_mp_wait_lcore();
    }
    for (enum wv_side side = WV_INSIDE; side < WV_SIDES; side++)
        wv_port_close(&ports[side]);
    return started;
}

int
main(int argc, char **argv)
{
    int taken;
    bool served;

    /* The supervisor gets these too, and stops this program in good order. */
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    rte_openlog_stream(stderr);
    taken = rte_eal_init(argc, argv);
    if (taken < 0 || argc - taken != 5) {
        fprintf(stderr, "DPDK did not start\n");
        return EXIT_FAILURE;
    }
    served = serve(argv + taken + 1);
    rte_eal_cleanup();
    return served ? EXIT_SUCCESS : EXIT_FAILURE;
}
