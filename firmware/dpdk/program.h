/* SPDX-License-Identifier: Apache-2.0
 *
 * What the software NIC and the live monitor have in common. Their supervisor,
 * wireveil/device/nic/process.py, starts each as
 *
 *     PROGRAM EAL-OPTIONS -- FD MTU [ARGUMENT]... PORT...
 *
 * Keys reach the program only through FD. Once DPDK has started, it prints
 * "waiting", and opens its ports only after a line of standard input: until
 * then another program may have them. It prints a line of JSON once it is
 * running, and another for each further line, which may hold the letters of
 * links.h. It stops when that input ends, so it never outlives its supervisor
 * and runs on old keys. */
#ifndef WV_PROGRAM_H
#define WV_PROGRAM_H

#include "port.h"

struct wv_program {
    int descriptor;
    unsigned mtu;
    char **arguments;
    unsigned cores; /* For workers. */
    unsigned port_count;
    struct wv_port ports[RTE_MAX_ETHPORTS];
};

/* Starts DPDK, or exits; then opens the ports, which follow `argument_count`
 * arguments. It says why it fails, on standard error. */
bool wv_program_open(struct wv_program *program, int argc, char **argv,
                     int argument_count, int max_ports);

/* Returns zeroed, page-aligned memory that is allocated only as it is used; or
 * NULL. */
void *wv_program_reserve(size_t size);

/* Starts a worker on the next free core, or exits. The first call confines the
 * program (confine.h), so open everything before it. */
void wv_program_launch(int (*run)(void *), void *argument);

/* Prints a line of JSON: what `members` prints, and then "ports". */
void wv_program_report(const struct wv_program *program,
                       void (*members)(void));

/* Reports now and for each request. Returns when the input ends. */
void wv_program_serve(struct wv_program *program, void (*members)(void));

/* Closes the ports and DPDK, and returns the exit status. */
int wv_program_close(struct wv_program *program, bool started);

#endif
