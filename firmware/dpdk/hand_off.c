/* SPDX-License-Identifier: Apache-2.0 */
#include "hand_off.h"

#include <sys/eventfd.h>

#include <rte_errno.h>
#include <rte_ring.h>

#include "front_end.h"
#include "net/ip.h"

bool
wv_inbox_open(struct wv_inbox *inbox, unsigned worker)
{
    char name[RTE_RING_NAMESIZE];

    snprintf(name, sizeof(name), "inbox%u", worker);
    inbox->ring =
        rte_ring_create(name, WV_INBOX_SIZE, SOCKET_ID_ANY, RING_F_SC_DEQ);
    inbox->event = eventfd(0, EFD_NONBLOCK);
    if (inbox->ring && inbox->event >= 0)
        return true;
    fprintf(stderr, "cannot make a worker's inbox: %s\n",
            rte_strerror(inbox->ring ? errno : rte_errno));
    return false;
}

/* The worker for a fragment, by its addresses; `self` for any other frame. */
static unsigned
owner_of(const struct rte_mbuf *buffer, unsigned workers, unsigned self)
{
    struct wv_packet packet = {.data = rte_pktmbuf_mtod(buffer, uint8_t *),
                               .size = buffer->data_len,
                               .wire_size = buffer->pkt_len};
    struct wv_link link;
    struct wv_ip ip;
    uint32_t hash = 0;

    wv_front_end_parse(&packet);
    wv_link_begin(&packet, &link);
    if (!wv_is_ip(link.ethertype) &&
        (wv_link_walk(&packet, &link) || !wv_is_ip(link.ethertype)))
        return self;
    ip.at = link.at;
    ip.ipv6 = link.ethertype == WV_ETHERTYPE_IPV6;
    if (wv_ip_check(&packet, &ip))
        return self;
    wv_ip_parse(&packet, &ip); /* The owner finds any fault again. */
    if (ip.fragment == WV_WHOLE || buffer->nb_segs > 1)
        return self;
    for (uint32_t word = 0; word < (ip.ipv6 ? 8u : 2u); word++)
        hash = (hash + wv_read32(&packet, wv_ip_address_at(&ip, WV_SOURCE) +
                                              4 * word)) *
               0x9e3779b1;
    return (unsigned)((uint64_t)hash * workers >> 32);
}

/* It passes on a copy from the owner's pool. Otherwise a flood of fragments
 * would leave this worker's buffers in the others' caches and rings. */
static bool
post(const struct wv_inbox *inbox, struct rte_mempool *pool,
     const struct rte_mbuf *buffer, unsigned port)
{
    struct rte_mbuf *copy;
    void *object;

    if (rte_mempool_generic_get(pool, &object, 1, NULL) != 0)
        return false;
    copy = object;
    rte_pktmbuf_reset(copy);
    copy->port = (uint16_t)port;
    copy->pkt_len = copy->data_len = buffer->data_len;
    memcpy(rte_pktmbuf_mtod(copy, void *), rte_pktmbuf_mtod(buffer, void *),
           buffer->data_len);
    if (rte_ring_mp_enqueue(inbox->ring, copy) == 0)
        return true;
    rte_mempool_generic_put(pool, &object, 1, NULL);
    return false;
}

unsigned
wv_hand_off_fragments(const struct wv_inbox *inboxes, unsigned workers,
                      unsigned self, struct wv_port *ports, unsigned port,
                      struct rte_mbuf **buffers, unsigned count)
{
    uint64_t to_wake = 0;
    unsigned kept = 0;

    for (unsigned i = 0; i < count; i++) {
        unsigned owner = owner_of(buffers[i], workers, self);

        if (likely(owner == self)) {
            buffers[kept++] = buffers[i];
            continue;
        }
        if (post(&inboxes[owner], ports[port].pools[owner], buffers[i], port))
            to_wake |= 1ull << owner;
        else
            __atomic_fetch_add(&ports[port].missed, 1, __ATOMIC_RELAXED);
        rte_pktmbuf_free(buffers[i]);
    }
    for (; to_wake; to_wake &= to_wake - 1)
        eventfd_write(inboxes[__builtin_ctzll(to_wake)].event, 1);
    return kept;
}
