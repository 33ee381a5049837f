/* SPDX-License-Identifier: Apache-2.0 */
#include "replay.h"

#include <stdlib.h>

#include "capture/link_type.h"
#include "capture/reader.h"
#include "mirror.h"
#include "monitor.h"

#define REPLAY_CHUNK_SIZE (256 << 10)
#define REPLAY_CHUNK_ROOM                                                     \
    (REPLAY_CHUNK_SIZE +                                                      \
     MON_BURST_SIZE * (MON_CHUNK_FRAME_ROOM + MON_CHUNK_BLOCK_OVERHEAD))
/* The year 2242; later nanoseconds could overflow. */
#define REPLAY_LAST_SECOND (INT64_C(1) << 33)

struct mon_replay {
    struct mon_monitor *monitor;
    int64_t time;
    unsigned count;
    struct mon_headers burst[MON_BURST_SIZE];

    uint8_t frame_bytes[MON_BURST_SIZE * MON_CHUNK_FRAME_ROOM];
    struct wv_capture_reader reader;
    struct mon_chunk chunks[]; /* One for each feed, and then their bytes. */
};

struct mon_replay *
mon_replay_new(const uint8_t *settings, size_t size)
{
    struct mon_monitor *monitor =
        mon_monitor_new(mon_span_of(settings, size), 1);
    size_t feeds = monitor ? monitor->feed_count : 0;
    struct mon_replay *replay =
        calloc(1, sizeof(*replay) +
                      feeds * (sizeof(struct mon_chunk) + REPLAY_CHUNK_ROOM));

    if (!monitor || !replay) {
        mon_monitor_free(monitor);
        free(replay);
        return NULL;
    }
    replay->monitor = monitor;
    for (size_t i = 0; i < feeds; i++)
        replay->chunks[i].bytes =
            (uint8_t *)&replay->chunks[feeds] + i * REPLAY_CHUNK_ROOM;
    return replay;
}

void
mon_replay_free(struct mon_replay *replay)
{
    mon_monitor_free(replay->monitor);
    free(replay);
}

/* Returns whether every chunk has room for another burst. */
MON_FLATTEN WV_OUTLINE bool
replay_burst(struct mon_replay *replay)
{
    struct mon_extent extents[MON_BURST_SIZE];
    uint8_t *frames[MON_BURST_SIZE];
    bool has_room = true;

    for (unsigned feed = 0; feed < replay->monitor->feed_count; feed++) {
        struct mon_feed_worker *worker =
            mon_feed_worker_of(replay->monitor, feed, 0);
        struct mon_chunk *chunk = &replay->chunks[feed];
        uint64_t before = chunk->packets;
        size_t room = mon_chunk_places(worker, replay->frame_bytes, frames);

        mon_write_frames(worker, replay->burst, replay->count, frames, room,
                         extents);
        if (worker->feed.policy.options & MON_ONLY_REPORTS)
            continue;
        for (unsigned i = 0; i < replay->count; i++) {
            if (extents[i].size)
                mon_chunk_add(chunk, frames[i], extents[i],
                              replay->burst[i].time);
        }
        mon_add(&worker->counters.written, chunk->packets - before);
        has_room &= chunk->size < REPLAY_CHUNK_SIZE;
    }
    replay->count = 0;
    return has_room;
}

static int64_t
nanoseconds_of(const struct wv_capture_item *item, uint64_t ticks_per_second)
{
    int64_t whole = item->seconds * MON_NANOSECONDS;

    if (ticks_per_second == 1000000)
        return whole + (int64_t)item->ticks * 1000;
    return whole + (int64_t)((unsigned __int128)item->ticks * MON_NANOSECONDS /
                             ticks_per_second);
}

static void
replay_packet(struct mon_replay *replay, const struct wv_capture_item *item,
              struct mon_replay_state *state)
{
    const struct wv_interface *interface =
        &replay->reader.interfaces[item->interface];
    struct mon_headers *headers = &replay->burst[replay->count++];

    headers->timed = item->timed && item->seconds >= 0 &&
                     item->seconds < REPLAY_LAST_SECOND;
    if (headers->timed)
        replay->time = nanoseconds_of(item, interface->ticks_per_second);
    headers->time = replay->time;
    headers->is_ethernet = interface->link_type == WV_LINK_TYPE_ETHERNET;
    headers->packet = (struct wv_packet){.data = item->data,
                                         .size = item->size,
                                         .wire_size = item->wire_size,
                                         .ethertype = WV_ETHERTYPE_NONE};
    if (!wv_link_type_parse(&headers->packet, interface->link_type)) {
        state->unread++;
        state->link_type = interface->link_type;
    }
    if (replay->monitor->settings.mirror_count)
        mon_unwrap_mirror(&replay->monitor->settings, headers);
    mon_headers_parse(headers, &replay->monitor->secret);
}

MON_FLATTEN void
mon_replay_take(struct mon_replay *replay, uint8_t *bytes, size_t size,
                struct mon_replay_state *state)
{
    size_t at = 0;
    bool has_room = true;

    for (unsigned i = 0; i < replay->monitor->feed_count; i++)
        replay->chunks[i].size = replay->chunks[i].packets = 0;
    while (has_room) {
        struct wv_capture_item item;
        enum wv_item_kind kind =
            wv_capture_next(&replay->reader, bytes + at, size - at, &item);

        if (kind == WV_ITEM_INCOMPLETE || kind == WV_ITEM_DAMAGE)
            break;
        at += item.span;
        if (kind != WV_ITEM_PACKET)
            continue;
        state->packets++;
        replay_packet(replay, &item, state);
        if (replay->count == MON_BURST_SIZE)
            has_room = replay_burst(replay);
    }
    replay_burst(replay);
    state->consumed = at;
    state->has_one_link_type = replay->reader.format == WV_FORMAT_PCAP;
    state->damage = replay->reader.damage;
    state->chunks = replay->chunks;
}

struct mon_counters
mon_replay_counters(struct mon_replay *replay, unsigned feed)
{
    return mon_feed_worker_of(replay->monitor, feed, 0)->counters;
}
