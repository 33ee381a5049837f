/* SPDX-License-Identifier: Apache-2.0
 *
 * A monitor, driven as its live program drives it. */
#ifndef FUZZ_MONITORS_H
#define FUZZ_MONITORS_H

#include "frame.h"
#include "frames.h"
#include "front_end.h"
#include "mirror.h"
#include "monitor.h"
#include "snapshots.h"

/* With the settings in one of snapshots.py's files. The number wraps round. */
HELPER struct mon_monitor *
fresh_monitor(unsigned number, unsigned workers)
{
    static struct bytes snapshots[MAX_SNAPSHOTS];
    static unsigned count;
    struct mon_monitor *monitor;

    if (!count)
        count = read_snapshots("feeds", snapshots);
    number %= count;
    monitor = mon_monitor_new(
        mon_span_of(snapshots[number].at, snapshots[number].size), workers);
    CHECK(monitor);
    for (size_t i = 0; i < sizeof(monitor->secret); i++)
        monitor->secret.bytes[i] =
            (uint8_t)(i * i * 167 + i); /* Repeatable. */
    return monitor;
}

/* The caller frees headers->packet.data. */
HELPER void
parse_frame(struct mon_headers *headers, const struct frame *frame,
            const struct mon_monitor *monitor, int64_t second)
{
    uint8_t *outer = exact_copy(frame->came.at, frame->came.size);

    headers->packet = (struct wv_packet){.data = outer,
                                         .size = (uint32_t)frame->came.size,
                                         .wire_size = frame->wire_size};
    headers->time = second * MON_NANOSECONDS;
    headers->timed = headers->is_ethernet = true;
    wv_front_end_parse(&headers->packet);
    mon_unwrap_mirror(&monitor->settings, headers);
    headers->packet.data =
        exact_copy(headers->packet.data, headers->packet.size);
    free(outer);
    mon_headers_parse(headers, &monitor->secret);
}

#endif
