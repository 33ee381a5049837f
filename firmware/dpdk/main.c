/* SPDX-License-Identifier: Apache-2.0
 *
 * The software NIC. It runs as program.h describes, with the device's memory
 * file as FD:
 *
 *     wireveil-nic EAL-OPTIONS -- FD MTU PAIRS PORT...
 *
 * wiring.h has the form of PAIRS. */
#include <rte_launch.h>

#include "device_file.h"
#include "forwarder.h"
#include "program.h"

static struct wv_program program;
static struct wv_forwarder *forwarders;
static struct wv_wiring wiring;
static struct wv_inbox inboxes[WV_MAX_WORKERS];
static unsigned workers;

static bool
ports_differ(void)
{
    for (unsigned i = 0; i < program.port_count; i++) {
        for (unsigned j = 0; j < i; j++) {
            if (program.ports[i].devices[0] == program.ports[j].devices[0])
                return false;
        }
    }
    return true;
}

static bool
hands_off(void)
{
    return wiring.pair_count > 1 && workers > 1;
}

static bool
start_ports(void)
{
    struct wv_port *ports = program.ports;
    unsigned count = program.port_count;

    if (!wv_wiring_parse(&wiring, program.arguments[0], ports, count))
        return false;
    workers = program.cores;
    for (unsigned number = 0; number < count; number++)
        workers = RTE_MIN(workers, wv_port_max_workers(&ports[number]));
    if (workers == 0 || !ports_differ()) {
        fprintf(stderr, "it takes different ports that receive and send\n");
        return false;
    }
    forwarders = wv_program_reserve(workers * sizeof(*forwarders));
    if (!forwarders) {
        perror("cannot allocate the workers");
        return false;
    }
    for (unsigned i = 0; hands_off() && i < workers; i++) {
        if (!wv_inbox_open(&inboxes[i], i))
            return false;
        ports[0].spare_buffers = WV_INBOX_SIZE;
    }
    return wv_ports_start(ports, count, workers, program.mtu);
}

static void
launch_workers(struct wv_device *device)
{
    for (unsigned i = 0; i < workers; i++) {
        forwarders[i].worker = wv_worker_of(device, i);
        forwarders[i].ports = program.ports;
        forwarders[i].port_count = program.port_count;
        forwarders[i].wiring = &wiring;
        forwarders[i].inboxes = hands_off() ? inboxes : NULL;
        forwarders[i].pool = program.ports[0].pools[i];
        forwarders[i].number = i;
        forwarders[i].worker.is_alone = workers == 1;
        forwarders[i].step = workers;
        wv_program_launch(wv_forwarder_run, &forwarders[i]);
    }
}

static void
report(void)
{
    printf("\"workers\": %u, ", workers);
    wv_wiring_report(&wiring);
}

static struct wv_device *
map_device(int descriptor)
{
    struct wv_device *device = wv_device_map(descriptor);

    if (!device || device->control.magic != WV_MAGIC ||
        device->control.layout_version != WV_LAYOUT_VERSION) {
        fprintf(stderr, "no registers of this version were handed over\n");
        return NULL;
    }
    return device;
}

int
main(int argc, char **argv)
{
    bool opened = wv_program_open(&program, argc, argv, 1, WV_MAX_PORTS);
    struct wv_device *device = opened ? map_device(program.descriptor) : NULL;

    if (!device || !start_ports())
        return wv_program_close(&program, false);
    launch_workers(device);
    wv_program_serve(&program, report);
    for (unsigned i = 0; i < workers; i++)
        __atomic_store_n(&forwarders[i].stopping, true, __ATOMIC_RELAXED);
    rte_eal_mp_wait_lcore();
    return wv_program_close(&program, true);
}
