/* SPDX-License-Identifier: Apache-2.0
 *
 * Splits an IPv4 packet into fragments, as split.h describes. */
#ifndef WV_ESP_FRAGMENTER_H
#define WV_ESP_FRAGMENTER_H

#include "burst.h"
#include "esp/fragment.h"

struct wv_fragmenter {
    struct wv_split *split;
    struct wv_parts *parts;
    struct wv_packet *packet;
    struct wv_ip *ip;
    uint32_t header_size, most; /* Of a fragment's header, and of its data. */
    /* What is in no part yet. */
    struct wv_esp_span rest;
    const uint8_t *data;
};

/* For the task that has `bit`. No fragment will be longer than `mtu`. */
WV_INLINE struct wv_fragmenter
wv_fragmenter(struct wv_burst *burst, uint64_t bit, struct wv_ip *ip,
              uint32_t mtu)
{
    struct wv_packet *packet = &wv_first_task(burst->tasks, bit)->packet;
    struct wv_parts *parts = &burst->split->of_task[__builtin_ctzll(bit)];
    uint32_t header_size = ip->transport - ip->at;

    burst->were_split |= bit;
    *parts = (struct wv_parts){.stride = mtu + 2 * WV_SPLIT_ROOM};
    return (struct wv_fragmenter){.split = burst->split,
                                  .parts = parts,
                                  .packet = packet,
                                  .ip = ip,
                                  .header_size = header_size,
                                  .most = mtu - header_size,
                                  .rest = wv_esp_span_of(packet, ip),
                                  .data = packet->data + ip->transport};
}

WV_OUTLINE void
wv_fill_fragment(struct wv_packet *packet, struct wv_ip *ip,
                 struct wv_esp_span span, const uint8_t *data)
{
    if (span.start)
        wv_esp_blank_options(packet, ip);
    wv_esp_set_span(packet, ip, span);
    memmove(packet->data + ip->transport, data, span.end - span.start);
    wv_shrink_tail(packet, packet->size - ip->end);
}

/* Makes the next fragment in `part`, to be passed to wv_keep_fragment(). When
 * only the last is left, it makes the packet itself that, and returns false.
 */
WV_OUTLINE bool
wv_next_fragment(struct wv_fragmenter *self, struct wv_packet *part,
                 struct wv_ip *ip)
{
    uint32_t size = self->most & ~7u, start = self->rest.start;

    if (self->rest.end - start <= self->most) {
        wv_fill_fragment(self->packet, self->ip, self->rest, self->data);
        return false;
    }
    *part = (struct wv_packet){
        .data =
            wv_split_take(self->split, self->parts->stride) + WV_SPLIT_ROOM,
        .size = self->header_size + size,
        .wire_size = self->header_size + size,
        .ethertype = WV_ETHERTYPE_IPV4,
        .head_room = WV_SPLIT_ROOM,
        .tail_room = WV_SPLIT_ROOM};
    memcpy(part->data, self->packet->data + self->ip->at, self->header_size);
    *ip = (struct wv_ip){.transport = self->header_size, .id_at = WV_IPV4_ID};
    wv_fill_fragment(part, ip, (struct wv_esp_span){start, start + size, 1},
                     self->data);
    self->rest.start += size;
    self->data += size;
    return true;
}

/* Each part may have grown, but all by the same. */
WV_INLINE void
wv_keep_fragment(struct wv_fragmenter *self, const struct wv_packet *part)
{
    if (!self->parts->count++)
        self->parts->first = part->data;
    self->parts->size = part->size;
}

#endif
