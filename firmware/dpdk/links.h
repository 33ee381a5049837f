/* SPDX-License-Identifier: Apache-2.0
 *
 * A port's link. The supervisor decides what it should be, and says so with a
 * letter for each port:
 *
 *     u  It is up.
 *     d  It is down, so nothing is to be sent.
 *     h  Hold it down, until another letter comes.
 *
 * A capital adds: take it down when this program ends. */
#ifndef WV_LINKS_H
#define WV_LINKS_H

#include "port.h"

void wv_port_link_set(struct wv_port *port, int letter);

/* As its driver has it. Those for kernel interfaces always say that it is. */
bool wv_port_link_is_up(const struct wv_port *port);

/* Call it once the port has stopped, which may itself raise the link. */
void wv_port_link_end(struct wv_port *port);

#endif
