/* SPDX-License-Identifier: Apache-2.0
 *
 * Pins as they are stored and sent: the export from one table, and the import
 * into another. A record depends on no table's size, hash or clock.
 * docs/operating/peers.md has the format. */
#ifndef WV_PINS_RECORDS_H
#define WV_PINS_RECORDS_H

#include "device.h"
#include "wv_registers.h"

enum wv_record_flag {
    WV_RECORD_SEEN = 0x7f, /* A pin's WV_SEEN flags. */
    WV_RECORD_INBOUND = 0x100,
    WV_RECORD_DISPLACED = 0x200,
    WV_RECORD_LIVE = 0x400 /* Without it, the entry's pin has ended. */
};

struct wv_pin_record {
    uint32_t addresses[2][4], remote[4], ports, service; /* As in a pin. */
    uint32_t last_packet;                                /* A Unix second. */
    uint16_t flags;
    uint16_t keys; /* The PIN_EPOCH in which it was learned. */
    uint32_t clock_mask;
    uint32_t entry; /* A later record with this number replaces this one. */
};

/* An entry as it was last exported. */
struct wv_pin_told {
    uint32_t state, used, clock_mask;
};

struct wv_pin_export {
    struct wv_pin_control control;
    uint32_t now; /* The Unix second of `control.second`. */
    /* For each entry of the table. If set, only changes are exported. */
    struct wv_pin_told *told;
    struct wv_pin_record *records; /* With room for every entry of a call. */
};

/* Returns the number of records. `pins` and `clock_masks` start at entry
 * `first`. `pins` may be the live table, and `earlier` then is too; otherwise
 * they are two copies, as for wv_pin_sweep(). */
WV_EXPORT size_t wv_pin_export(const struct wv_pin_export *job,
                               const struct wv_pin *earlier,
                               const struct wv_pin *pins,
                               const uint32_t *clock_masks, uint32_t first,
                               uint32_t count);

/* Puts each record in `entries`, at its number. Returns how many of the `room`
 * entries that reaches, or more than `room` if a number is too large. */
WV_EXPORT size_t wv_pin_replay(struct wv_pin_record *entries, size_t room,
                               const struct wv_pin_record *records,
                               size_t count);

struct wv_pin_import {
    struct wv_device *device;
    uint32_t ages;       /* The bank's. */
    uint32_t their_ages; /* What the source would call the same keys. */
    uint32_t now;        /* The Unix second of the table's clock. */
    uint32_t heard;      /* If not 0, the Unix second of the last export. */
    uint8_t *marks;      /* The sweep's. */
    struct wv_pin_told *told; /* To peers, who need no echo of a record. */
    /* If set, the device runs the mapping in force, and the pins that differ
     * from it are marked for the log. */
    uint32_t is_live;
    /* With room for every record of a call: those that must wait until a sweep
     * has ended the pins in their way. */
    struct wv_pin_record *waiting;
    /* With as much room: the `entry` of each record that is counted in
     * `without_room` or `conflicts`. */
    uint32_t *refused;

    /* Results, which add up over calls. */
    uint64_t added, unlogged, overriding;
    uint64_t without_room, conflicts;
};

/* Adds pins as a worker does, under the same lock, so workers may be running.
 * An endpoint never gets a second pin. Returns how many records are waiting.
 */
WV_EXPORT size_t wv_pin_import(struct wv_pin_import *job,
                               const struct wv_pin_record *records,
                               size_t count);

#endif
