/* SPDX-License-Identifier: Apache-2.0
 *
 * A tag stays in its frame, and only its VLAN id is rewritten. So the priority
 * bits survive, as they do on two ports, and no byte is moved. */
#include "wiring.h"

#include <inttypes.h>
#include <stdlib.h>

#include "burst.h"

#define VLAN_ID_MASK 0x0fff

/* Returns what follows the side, or NULL. */
static const char *
parse_side(struct wv_wiring *wiring, struct wv_pair *pair, const char *text,
           struct wv_port *ports, unsigned port_count)
{
    unsigned side = pair->port_count++;
    char *end;
    unsigned long port = strtoul(text, &end, 10);

    if (end == text || port >= port_count || side >= WV_MAX_PORTS)
        return NULL;
    pair->ports[side] = &ports[port];
    if (*end == '.' && side < 2)
        pair->vlan_ids[side] = strtoul(end + 1, &end, 10) & VLAN_ID_MASK;
    else
        wiring->ingress[port] = (struct wv_ingress){pair, side};
    return end;
}

static bool
is_whole(const struct wv_pair *pair)
{
    if (pair->vlan_ids[0] || pair->vlan_ids[1])
        return pair->vlan_ids[0] && pair->vlan_ids[1] && pair->port_count == 2;
    return pair->port_count >= 2;
}

bool
wv_wiring_parse(struct wv_wiring *wiring, const char *text,
                struct wv_port *ports, unsigned port_count)
{
    struct wv_pair *pair = &wiring->pairs[wiring->pair_count++];

    for (unsigned port = 0; !*text && port < port_count; port++) {
        pair->ports[pair->port_count++] = &ports[port];
        wiring->ingress[port] = (struct wv_ingress){pair, port};
    }
    while (text && *text) {
        if (*text == ' ' && is_whole(pair) &&
            wiring->pair_count < WV_MAX_PAIRS) {
            pair = &wiring->pairs[wiring->pair_count++];
            text++;
        }
        text =
            parse_side(wiring, pair, text + (*text == ','), ports, port_count);
    }
    if (text && is_whole(pair))
        return true;
    fprintf(stderr, "each pair takes an inside and an outside\n");
    return false;
}

void
wv_wiring_report(const struct wv_wiring *wiring)
{
    const char *separator = "";

    fputs("\"vlans\": [", stdout);
    for (unsigned i = 0; i < 2 * wiring->pair_count; i++) {
        const struct wv_pair *pair = &wiring->pairs[i / 2];
        const struct wv_vlan *vlan = &pair->vlans[i % 2];

        if (!pair->vlan_ids[0])
            continue;
        printf("%s{\"received\": %" PRIu64 ", \"sent\": %" PRIu64 "}",
               separator, __atomic_load_n(&vlan->received, __ATOMIC_RELAXED),
               __atomic_load_n(&vlan->sent, __ATOMIC_RELAXED));
        separator = ", ";
    }
    putchar(']');
}

static struct rte_vlan_hdr *
tag_of(const struct rte_mbuf *buffer)
{
    return rte_pktmbuf_mtod_offset(buffer, struct rte_vlan_hdr *,
                                   RTE_ETHER_HDR_LEN);
}

/* 0 without an 802.1Q tag. To the switch, a frame with another kind of tag is
 * untagged, so the id in it is the sender's choice and proves no side. */
static uint16_t
vlan_id_of(const struct rte_mbuf *buffer)
{
    const struct rte_ether_hdr *header =
        rte_pktmbuf_mtod(buffer, const struct rte_ether_hdr *);

    if (buffer->data_len < RTE_ETHER_HDR_LEN + sizeof(struct rte_vlan_hdr) ||
        header->ether_type != RTE_BE16(RTE_ETHER_TYPE_VLAN))
        return 0;
    return rte_be_to_cpu_16(tag_of(buffer)->vlan_tci) & VLAN_ID_MASK;
}

static struct wv_ingress
find_side(struct wv_wiring *wiring, const struct wv_port *port, uint16_t id)
{
    for (unsigned i = 0; id && i < 2 * wiring->pair_count; i++) {
        struct wv_pair *pair = &wiring->pairs[i / 2];

        if (pair->vlan_ids[i % 2] == id && pair->ports[i % 2] == port)
            return (struct wv_ingress){pair, i % 2};
    }
    return (struct wv_ingress){0};
}

unsigned
wv_take_vlan(struct wv_wiring *wiring, const struct wv_port *port,
             struct rte_mbuf **buffers, unsigned count,
             struct rte_mbuf **taken, struct wv_ingress *ingress)
{
    uint16_t id = vlan_id_of(buffers[0]);
    unsigned took = 0;

    for (unsigned i = 0; i < count; i++) {
        if (vlan_id_of(buffers[i]) == id)
            taken[took++] = buffers[i];
        else
            buffers[i - took] = buffers[i];
    }
    *ingress = find_side(wiring, port, id);
    if (ingress->pair)
        __atomic_fetch_add(&ingress->pair->vlans[ingress->side].received, took,
                           __ATOMIC_RELAXED);
    return took;
}

/* A frame that leaves by both sides needs a buffer for each tag. */
static struct rte_mbuf *
unshared(struct rte_mbuf *buffer)
{
    struct rte_mbuf *copy;

    if (likely(rte_mbuf_refcnt_read(buffer) == 1))
        return buffer;
    copy = rte_pktmbuf_copy(buffer, buffer->pool, 0, UINT32_MAX);
    rte_pktmbuf_free(buffer);
    return copy;
}

void
wv_send_on_vlan(struct wv_pair *pair, unsigned side, unsigned queue,
                struct rte_mbuf **buffers, unsigned count)
{
    rte_be16_t id = rte_cpu_to_be_16(pair->vlan_ids[side]);
    struct wv_port *port = pair->ports[side];
    struct rte_mbuf *tagged[WV_BURST_SIZE];
    unsigned kept = 0, sent;

    for (unsigned i = 0; i < count; i++) {
        struct rte_mbuf *buffer = unshared(buffers[i]);

        if (buffer) {
            struct rte_vlan_hdr *tag = tag_of(buffer);

            tag->vlan_tci = (tag->vlan_tci & ~RTE_BE16(VLAN_ID_MASK)) | id;
            tagged[kept++] = buffer;
        }
    }
    sent = wv_port_send(port, queue, tagged, kept);
    __atomic_fetch_add(&pair->vlans[side].sent, sent, __ATOMIC_RELAXED);
    if (kept < count)
        __atomic_fetch_add(&port->unsent, count - kept, __ATOMIC_RELAXED);
}
