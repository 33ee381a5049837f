/* SPDX-License-Identifier: Apache-2.0 */
#include "box.h"

#include <sys/mman.h>
#include <unistd.h>

#include "front_end.h"
#include "lispp/steps.h"
#include "snapshots.h"

#define ROOM 96

/* A snapshot is pieces of a device, each after its offset and its size. */
static struct wv_device *
map_snapshot(struct bytes snapshot)
{
    int file = memfd_create("snapshot", 0);
    void *device;

    CHECK(!ftruncate(file, sizeof(struct wv_device)));
    while (snapshot.size) {
        off_t offset = (off_t)take_number(&snapshot, 4);
        struct bytes piece = take(&snapshot, take_number(&snapshot, 4));

        CHECK(pwrite(file, piece.at, piece.size, offset) > 0);
    }
    device = mmap(NULL, sizeof(struct wv_device), PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_NORESERVE, file, 0);
    CHECK(device != MAP_FAILED);
    close(file);
    return device;
}

struct wv_device *
fresh_device(unsigned number)
{
    static struct wv_device *devices[MAX_SNAPSHOTS];
    static struct bytes snapshots[MAX_SNAPSHOTS];
    static unsigned count;

    if (!count)
        count = read_snapshots("device", snapshots);
    number %= count;
    if (!devices[number])
        devices[number] = map_snapshot(snapshots[number]);
    /* The mapping is private, so this undoes every write to it. */
    CHECK(!madvise(devices[number], sizeof(struct wv_device), MADV_DONTNEED));
    return devices[number];
}

/* A snapshot with pins has the next epoch in its spare bank. */
void
steer_pins(struct wv_device *device, uint32_t choice, uint32_t generation)
{
    uint32_t *mode = &device->pins[WV_PIN_CONTROL_AT_MODE];

    if (!*mode)
        return;
    *mode = WV_PIN_MODE_ON | (choice & GUARDS ? WV_PIN_MODE_GUARD : 0) |
            (choice & OVERRIDES ? WV_PIN_MODE_OVERRIDES : 0) |
            (choice & STOPS_LEARNING ? 0 : WV_PIN_MODE_ON - 1);
    if (choice & ROTATES)
        device->control.generation = generation + 1;
}

void
box_start(struct box *box, struct wv_device *device, unsigned worker)
{
    memset(box, 0, offsetof(struct box, pending.ring));
    box->worker = wv_worker_of(device, worker);
    box->burst.pending = &box->pending;
    box->burst.split = &box->split;
}

/* A pending packet's note says which frame it was. */
union note {
    struct frame *frame;
    uint8_t bytes[WV_PENDING_NOTE_SIZE];
};

static void
run(struct box *box, union note *notes, unsigned count, unsigned port,
    uint32_t arrival)
{
    uint8_t *buffers[MAX_BURST];

    for (unsigned i = 0; i < count; i++) {
        const struct frame *frame = notes[i].frame;
        struct wv_task *task = &box->burst.tasks[i];
        uint32_t room = frame->flags & HAS_ROOM ? ROOM : 0;

        buffers[i] = exact_buffer(frame->came.size + 2 * room);
        task->note = &notes[i];
        task->packet = (struct wv_packet){
            .data =
                memcpy(buffers[i] + room, frame->came.at, frame->came.size),
            .size = (uint32_t)frame->came.size,
            .wire_size = frame->wire_size,
            .arrival_size = frame->wire_size,
            .milliseconds = arrival,
            .head_room = room,
            .tail_room = room};
        wv_front_end_parse(&task->packet);
    }
    wv_bank_enter(&box->worker, wv_generation(&box->worker));
    wv_burst_run(&box->worker, &box->burst, count, port);
    wv_bank_count_out(&box->worker);
    for (unsigned i = 0; i < count; i++) {
        const struct wv_task *task = &box->burst.tasks[i];
        struct frame *frame = notes[i].frame;
        uint32_t egress = wv_egress_of(&box->burst, i, WV_MAX_PORTS);
        bool is_reply = WV_IS_DROPPED(task->job.reason);

        if (egress) {
            CHECK(!frame->egress);
            frame->egress =
                egress | (is_reply ? EGRESS_REPLY : 0) |
                (box->burst.were_split >> i & 1 ? EGRESS_SPLIT : 0);
            frame->left = (struct bytes){
                exact_copy(task->packet.data, task->packet.size),
                task->packet.size};
            box->left[box->left_count++] = frame;
            box->forwarded += !is_reply;
        }
        box->burst.tasks[i].note = NULL;
        free(buffers[i]);
    }
}

void
box_send(struct box *box, struct frame *frames, unsigned count, unsigned port)
{
    union note notes[MAX_BURST];
    const struct wv_pending_packet *waiting;

    box->left_count = 0;
    box->milliseconds += frames->flags & SECOND_LATER ? 1001 : 0;
    for (unsigned i = 0; i < count; i++) {
        frames[i].flags = (frames[i].flags & ~INBOUND) | (port != 0);
        notes[i].frame = &frames[i];
        box->sent++;
        box->sent_bytes[port != 0] += frames[i].wire_size;
    }
    wv_pending_expire(&box->pending, &box->worker, box->milliseconds);
    run(box, notes, count, port, box->milliseconds);
    wv_pin_release_pending(&box->worker, &box->pending);
    while ((waiting = wv_pending_take(&box->pending, &box->worker))) {
        memcpy(notes, waiting->note, sizeof(*notes));
        CHECK(waiting->packet.size == notes->frame->came.size &&
              !memcmp(waiting->packet.data, notes->frame->came.at,
                      waiting->packet.size));
        run(box, notes, 1, waiting->key.inbound, waiting->packet.milliseconds);
    }
}

static uint64_t
pair(const uint32_t *words)
{
    return (uint64_t)words[1] << 32 | words[0];
}

uint64_t
check_stats(const struct wv_stats *stats, uint64_t packets)
{
    uint64_t left = 0;

    for (unsigned reason = 0; reason < WV_REASON_COUNT; reason++) {
        uint64_t count = pair(stats->counters[0][reason].packets) +
                         pair(stats->counters[1][reason].packets);

        CHECK(count <= packets);
        packets -= count;
        if (!WV_IS_DROPPED(reason) && reason != WV_REASON_ESP_REASSEMBLED)
            left += count;
    }
    CHECK(!packets && !pair(stats->held) && !pair(stats->users));
    return left;
}

void
box_stop(struct box *box)
{
    const struct wv_stats *stats = box->worker.stats;

    wv_pending_clear(&box->pending, &box->worker);
    CHECK(check_stats(stats, box->sent) == box->forwarded);
    for (unsigned inbound = 0; inbound < 2; inbound++) {
        uint64_t bytes = 0;

        for (unsigned reason = 0; reason < WV_REASON_COUNT; reason++)
            bytes += pair(stats->counters[inbound][reason].bytes);
        CHECK(bytes == box->sent_bytes[inbound]);
    }
}
