/* SPDX-License-Identifier: Apache-2.0 */
#include "rewrite.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "link_type.h"
#include "lispp/steps.h"
#include "writer.h"

#define NANOSECONDS 1000000000
#define ROOM 256 /* On each side of a packet that a module may grow. */
/* A fragment may grow into the longest IP packet, with its link header. */
#define LEAST_COPY (65536 + ROOM)

struct wv_rewrite {
    struct wv_worker worker;
    enum wv_direction direction;
    unsigned ingress, ports;
    struct wv_interface port; /* Describes every egress port. */
    bool has_time;
    int64_t last_second;
    char damage[128];
    uint8_t *out;
    unsigned queued;
    struct wv_capture_item items[WV_BURST_SIZE];
    struct wv_burst burst;
    struct wv_capture_reader reader;
    struct wv_pending_queue pending;
    struct wv_rewrite_state *state;
    struct wv_split split;
    uint8_t part[LEAST_COPY];
    uint8_t copies[WV_BURST_SIZE * (WV_CAPTURE_MAX_PACKET + 2 * ROOM)];
};

_Static_assert(sizeof(struct wv_capture_item) == WV_PENDING_NOTE_SIZE,
               "a pending packet's note is its item");

struct wv_rewrite *
wv_rewrite_new(struct wv_device *device, enum wv_direction direction,
               unsigned ingress, unsigned ports)
{
    /* Zeroed, aligned, and taking no memory until packets are queued. */
    struct wv_rewrite *rewrite =
        mmap(NULL, sizeof(*rewrite), PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (rewrite == MAP_FAILED)
        return NULL;
    rewrite->worker = wv_worker_of(device, 0);
    rewrite->worker.is_alone = true;
    rewrite->direction = direction;
    rewrite->ingress = ingress;
    rewrite->burst.guesses_direction = direction == WV_EITHER_WAY;
    rewrite->ports = ports;
    rewrite->burst.pending = &rewrite->pending;
    rewrite->burst.split = &rewrite->split;
    for (unsigned i = 0; i < WV_BURST_SIZE; i++)
        rewrite->burst.tasks[i].note = &rewrite->items[i];
    return rewrite;
}

void
wv_rewrite_free(struct wv_rewrite *rewrite)
{
    wv_pending_clear(&rewrite->pending, &rewrite->worker);
    munmap(rewrite, sizeof(*rewrite));
}

static void
write_packet(struct wv_rewrite *rewrite, unsigned number)
{
    struct wv_capture_item *item = &rewrite->items[number];
    const struct wv_interface *interface =
        &rewrite->reader.interfaces[item->interface];

    if (rewrite->ports) {
        item->direction = 0;
        item->ticks = (uint64_t)((__uint128_t)item->ticks * NANOSECONDS /
                                 interface->ticks_per_second);
        for (uint32_t egress =
                 wv_egress_of(&rewrite->burst, number, rewrite->ports);
             egress; egress &= egress - 1) {
            item->interface = (uint32_t)__builtin_ctz(egress);
            rewrite->out =
                wv_pcapng_write_packet(rewrite->out, &rewrite->port, item);
            rewrite->state->copies += (egress & (egress - 1)) != 0;
        }
    } else if (rewrite->reader.format == WV_FORMAT_PCAP) {
        rewrite->out =
            wv_pcap_write_packet(rewrite->out, &rewrite->reader, item);
    } else {
        rewrite->out = wv_pcapng_write_packet(rewrite->out, interface, item);
    }
}

/* Whether the input's records can be copied to the output in one piece. */
static bool
records_stay(const struct wv_rewrite *rewrite)
{
    return rewrite->reader.format == WV_FORMAT_PCAP && !rewrite->ports &&
           !rewrite->reader.interfaces[0].fcs_size;
}

/* Gives each packet room to grow, in a copy. */
static void
copy_queued(struct wv_rewrite *rewrite)
{
    uint8_t *copy = rewrite->copies;

    for (unsigned i = 0; i < rewrite->queued; i++) {
        struct wv_packet *packet = &rewrite->burst.tasks[i].packet;
        uint32_t size = packet->size < LEAST_COPY ? LEAST_COPY : packet->size;

        packet->data = memcpy(copy + ROOM, packet->data, packet->size);
        packet->head_room = ROOM;
        packet->tail_room = size - packet->size + ROOM;
        copy += size + 2 * ROOM;
    }
}

/* Writes the earlier parts of a task that was split. */
__attribute__((noinline)) static void
write_parts(struct wv_rewrite *rewrite, unsigned number)
{
    const struct wv_packet *last = &rewrite->burst.tasks[number].packet;
    const struct wv_parts *parts = &rewrite->split.of_task[number];
    struct wv_capture_item *item = &rewrite->items[number], as_it_was = *item;
    uint8_t *ip = mempcpy(rewrite->part, last->data, last->network);

    for (uint32_t i = 0; i < parts->count; i++) {
        memcpy(ip, wv_part(parts, i), parts->size);
        item->data = rewrite->part;
        item->size = item->wire_size = last->network + parts->size;
        write_packet(rewrite, number);
        *item = as_it_was;
    }
    rewrite->state->copies += parts->count;
}

/* Makes a task's item describe its copy. Returns whether to write it. */
static bool
adopt_copy(struct wv_rewrite *rewrite, unsigned number)
{
    struct wv_task *task = &rewrite->burst.tasks[number];
    struct wv_capture_item *item = &rewrite->items[number];

    if (WV_IS_DROPPED(task->job.reason)) {
        /* Without port interfaces, a reply would look like forwarded
         * traffic. */
        if (!rewrite->ports)
            return false;
        rewrite->state->copies++;
    }
    wv_link_type_fix(&task->packet,
                     rewrite->reader.interfaces[item->interface].link_type);
    if (rewrite->burst.were_split >> number & 1)
        write_parts(rewrite, number);
    item->data = task->packet.data;
    item->size = task->packet.size;
    item->wire_size = task->packet.wire_size;
    return true;
}

static void
write_queued(struct wv_rewrite *rewrite, bool are_copies)
{
    const struct wv_capture_item *last = &rewrite->items[rewrite->queued - 1];
    uint64_t leaving = 0;

    for (unsigned port = 0; port < WV_MAX_PORTS; port++)
        leaving |= rewrite->burst.egress[port];
    if (!are_copies && rewrite->queued > 1 &&
        leaving == wv_mask(rewrite->queued) && records_stay(rewrite)) {
        const uint8_t *start = rewrite->items->data - WV_PCAP_RECORD_SIZE;

        rewrite->out = mempcpy(rewrite->out, start,
                               (size_t)(last->data + last->size - start));
        return;
    }
    for (; leaving; leaving &= leaving - 1) {
        unsigned number = (unsigned)__builtin_ctzll(leaving);

        if (!are_copies || adopt_copy(rewrite, number))
            write_packet(rewrite, number);
    }
}

/* In place of running the burst and writing it. */
__attribute__((noinline)) static void
observe_queued(struct wv_rewrite *rewrite)
{
    struct wv_worker *worker = &rewrite->worker;
    struct wv_burst *burst = &rewrite->burst;
    struct wv_sighting sightings[WV_BURST_SIZE];
    unsigned count = rewrite->queued;

    for (unsigned i = 0; i < count; i++)
        rewrite->state->to_pools +=
            wv_sight_inside(worker, &burst->tasks[i].packet, &sightings[i]) ==
            WV_TO_POOL;
    wv_burst_run(worker, burst, count, rewrite->ingress);
    for (unsigned i = 0; i < count; i++) {
        const struct wv_capture_item *item = &rewrite->items[i];
        struct wv_sighting *sighting = &sightings[i];
        struct wv_task *task = &burst->tasks[i];

        if (!sighting->pool || task->job.reason == WV_QUEUED)
            continue;
        sighting->time = (double)item->seconds +
                         (double)item->ticks / (double)rewrite->reader
                                                   .interfaces[item->interface]
                                                   .ticks_per_second;
        sighting->reason = (uint8_t)task->job.reason;
        if (burst->egress[WV_OUTSIDE] >> i & 1)
            wv_sight_outside(worker, &task->packet, sighting);
        rewrite->out = mempcpy(rewrite->out, sighting, sizeof(*sighting));
    }
}

/* A fragment that waits to be reassembled gets its reason later. */
static void
explain_as_run(struct wv_rewrite *rewrite)
{
    struct wv_explanation *explanation = &rewrite->state->explanation;
    struct wv_pending_packet *newest = wv_pending_newest(&rewrite->pending);

    wv_explain_as_run(&rewrite->burst, explanation);
    if (rewrite->burst.tasks->job.reason == WV_QUEUED && newest->datagram) {
        *explanation = (struct wv_explanation){.query.inbound = 1};
        newest->fate = &explanation->query.reason;
    }
}

static void
run_queued(struct wv_rewrite *rewrite)
{
    struct wv_worker *worker = &rewrite->worker;
    bool may_resize;

    if (!rewrite->queued)
        return;
    wv_bank_enter(worker, wv_generation(worker));
    may_resize = wv_may_resize(worker);
    if (may_resize)
        copy_queued(rewrite);
    if (rewrite->state->observes) {
        observe_queued(rewrite);
    } else {
        wv_burst_run(worker, &rewrite->burst, rewrite->queued,
                     rewrite->ingress);
        write_queued(rewrite, may_resize);
    }
    wv_bank_count_out(worker);
    if (rewrite->items->number == rewrite->state->watched)
        explain_as_run(rewrite);
    rewrite->queued = 0;
}

static void
explain_if_watched(struct wv_rewrite *rewrite,
                   const struct wv_capture_item *item,
                   const struct wv_packet *packet)
{
    if (item->number == rewrite->state->watched)
        wv_explain(&rewrite->worker, packet, rewrite->direction,
                   &rewrite->state->explanation);
}

/* Runs the queued packets, and then the pending fragments that they
 * released. */
__attribute__((noinline)) static void
flush(struct wv_rewrite *rewrite)
{
    const struct wv_packet *first = &rewrite->burst.tasks->packet;
    const struct wv_pending_packet *waiting;

    if (rewrite->queued)
        wv_pending_expire(&rewrite->pending, &rewrite->worker,
                          first->milliseconds);
    run_queued(rewrite);
    wv_pin_release_pending(&rewrite->worker, &rewrite->pending);
    while ((waiting = wv_pending_take(&rewrite->pending, &rewrite->worker))) {
        memcpy(rewrite->items, waiting->note, sizeof(*rewrite->items));
        rewrite->items->data = waiting->packet.data;
        rewrite->burst.tasks->packet = waiting->packet;
        rewrite->queued = 1;
        explain_if_watched(rewrite, rewrite->items, first);
        run_queued(rewrite);
    }
}

static void
queue(struct wv_rewrite *rewrite, const struct wv_capture_item *item)
{
    const struct wv_interface *interface =
        &rewrite->reader.interfaces[item->interface];
    struct wv_packet *packet = &rewrite->burst.tasks[rewrite->queued].packet;

    packet->data = item->data;
    packet->size = item->size;
    packet->wire_size = packet->arrival_size = item->wire_size;
    /* Whole seconds are enough for a timeout, and need no division. */
    packet->milliseconds = (uint32_t)item->seconds * 1000;
    if (!wv_link_type_parse(packet, interface->link_type)) {
        wv_count(&rewrite->worker, rewrite->direction == WV_INBOUND,
                 WV_REASON_LINK_LAYER, item->wire_size);
        if (item->number == rewrite->state->watched)
            rewrite->state->explanation.query.reason = WV_REASON_LINK_LAYER;
        return;
    }
    explain_if_watched(rewrite, item, packet);
    /* Packets before the watched one must run first, since one may be its
     * first fragment. It then runs alone, as task 0. */
    if (++rewrite->queued == WV_BURST_SIZE ||
        rewrite->state->watched - item->number <= 1)
        flush(rewrite);
}

/* The ports take the first interface's link type. Returns what is wrong. */
static const char *
declare_ports(struct wv_rewrite *rewrite, uint32_t link_type)
{
    static const char *const sides[] = {"inside", "outside"};
    struct wv_interface *port = &rewrite->port;

    if (port->ticks_per_second)
        return link_type == port->link_type
                   ? NULL
                   : "one port cannot have two link types; use --direction";
    *port = (struct wv_interface){.link_type = link_type,
                                  .resolution = WV_PCAPNG_NANOSECONDS,
                                  .ticks_per_second = NANOSECONDS};
    rewrite->out = wv_pcapng_write_section(rewrite->out);
    for (unsigned number = 0; number < rewrite->ports; number++) {
        if (number <= WV_OUTSIDE)
            snprintf(port->name, sizeof(port->name), "%s", sides[number]);
        else
            snprintf(port->name, sizeof(port->name), "port%u", number);
        rewrite->out = wv_pcapng_write_interface(rewrite->out, port);
    }
    return NULL;
}

/* Writes an item that is not a packet. Returns what is wrong. */
static const char *
write_declaration(struct wv_rewrite *rewrite, enum wv_item_kind kind,
                  const uint8_t *bytes)
{
    const struct wv_capture_reader *reader = &rewrite->reader;
    const struct wv_interface *interface;
    struct wv_packet empty = {0};

    if (kind == WV_ITEM_SECTION)
        wv_pending_clear(&rewrite->pending, &rewrite->worker);
    if (kind == WV_ITEM_SECTION && !rewrite->ports)
        rewrite->out = wv_pcapng_write_section(rewrite->out);
    if (kind != WV_ITEM_PCAP_HEADER && kind != WV_ITEM_INTERFACE)
        return NULL;
    interface = &reader->interfaces[reader->interface_count - 1];
    if (kind == WV_ITEM_PCAP_HEADER &&
        !wv_link_type_parse(&empty, interface->link_type)) {
        snprintf(rewrite->damage, sizeof(rewrite->damage),
                 "link type %u is not Ethernet, Linux cooked, raw IP, "
                 "BSD loopback or PPP",
                 interface->link_type);
        return rewrite->damage;
    }
    if (rewrite->ports)
        return declare_ports(rewrite, interface->link_type);
    rewrite->out = kind == WV_ITEM_INTERFACE
                       ? wv_pcapng_write_interface(rewrite->out, interface)
                       : wv_pcap_write_header(rewrite->out, reader, bytes);
    return NULL;
}

/* Whether the loaded keys cover the packet's time. A packet with no time takes
 * the previous packet's. */
static bool
keys_fit(struct wv_rewrite *rewrite, struct wv_rewrite_state *state,
         struct wv_capture_item *item)
{
    if (item->timed) {
        rewrite->has_time = true;
        rewrite->last_second = item->seconds;
    }
    item->seconds = state->wanted = rewrite->last_second;
    if (item->seconds >= state->first_second &&
        item->seconds <= state->last_second)
        return true;
    if (!rewrite->has_time)
        state->damage = "it has no time stamp to choose the keys by";
    return false;
}

__attribute__((flatten)) enum wv_rewrite_stop
wv_rewrite_feed(struct wv_rewrite *rewrite, struct wv_rewrite_state *state,
                uint8_t *in, size_t size, uint8_t *out)
{
    struct wv_capture_reader *reader = &rewrite->reader;
    enum wv_rewrite_stop stop = WV_REWRITE_NEEDS_INPUT;
    size_t at = 0;

    rewrite->out = out;
    rewrite->state = state;
    while (!state->damage) {
        struct wv_capture_item *item;
        enum wv_item_kind kind;
        uint64_t notes = reader->notes;

        /* Queued packets need the interfaces that a new section replaces. */
        if (reader->format == WV_FORMAT_PCAPNG && at < size &&
            in[at] == (WV_PCAPNG_SECTION & 0xff))
            flush(rewrite);
        item = &rewrite->items[rewrite->queued];
        kind = wv_capture_next(reader, in + at, size - at, item);
        if (kind == WV_ITEM_INCOMPLETE)
            break;
        if (kind == WV_ITEM_DAMAGE) {
            state->damage = reader->damage;
        } else if (kind != WV_ITEM_PACKET) {
            uint8_t *before = rewrite->out;

            state->damage = write_declaration(rewrite, kind, in + at);
            if (state->observes)
                rewrite->out = before;
            at += item->span;
            flush(rewrite);
        } else if (keys_fit(rewrite, state, item)) {
            item->number = ++state->packets;
            at += item->span;
            queue(rewrite, item);
        } else {
            reader->notes = notes; /* It will be read again. */
            stop = WV_REWRITE_NEEDS_KEYS;
            break;
        }
    }
    flush(rewrite);
    state->notes = reader->notes;
    state->consumed = at;
    state->produced = (size_t)(rewrite->out - out);
    return state->damage ? WV_REWRITE_DAMAGED : stop;
}
