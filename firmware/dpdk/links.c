/* SPDX-License-Identifier: Apache-2.0 */
#include "links.h"

#include <ctype.h>

static void
hold(struct wv_port *port, bool held)
{
    int error = held ? rte_eth_dev_set_link_down(port->devices[0])
                     : rte_eth_dev_set_link_up(port->devices[0]);

    port->link.is_held = held;
    port->link.is_fixed = error != 0;
}

void
wv_port_link_set(struct wv_port *port, int letter)
{
    bool held = tolower(letter) == 'h';

    __atomic_store_n(&port->link.is_dead, tolower(letter) != 'u',
                     __ATOMIC_RELAXED);
    port->link.ends_down = isupper(letter);
    if (held != port->link.is_held)
        hold(port, held);
}

bool
wv_port_link_is_up(const struct wv_port *port)
{
    struct rte_eth_link link;

    return rte_eth_link_get_nowait(port->devices[0], &link) == 0 &&
           link.link_status == RTE_ETH_LINK_UP;
}

void
wv_port_link_end(struct wv_port *port)
{
    if (port->link.ends_down)
        hold(port, true);
}
