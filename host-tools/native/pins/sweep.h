/* SPDX-License-Identifier: Apache-2.0
 *
 * Scans a copy of a device's pins for those that should end, and those not yet
 * logged. docs/operating/archive.md has the log's format. */
#ifndef WV_PINS_SWEEP_H
#define WV_PINS_SWEEP_H

#include "device.h"
#include "lookup/lookup.h"
#include "wv_registers.h"

/* A record of the log is a pin whose `used` is a Unix second, and whose
 * `state` is one of these, with the sweep's `doubt` above it. */
enum wv_pin_event { WV_PIN_KEPT = 1, WV_PIN_WAS_DISPLACED, WV_PIN_ENDED };
enum wv_pin_event_part { WV_PIN_DOUBT_SHIFT = 8 };

/* What the host notes of an entry. An import sets the last two. */
enum wv_pin_mark {
    WV_MARK_LOGGED = 1,
    WV_MARK_ADOPTED = 2, /* It changed the mapping, and is not yet logged. */
    WV_MARK_EVICTED = 4  /* It must end, to make way for a peer's pin. */
};

enum wv_pin_listing { WV_LIST_NONE, WV_LIST_DISPLACED, WV_LIST_ALL };

/* The table's clock moves only when the host writes it. After a stall, a pin
 * stamped `from` or later may have been in use until `until`. */
struct wv_pin_stall {
    uint32_t from, until;
};

struct wv_pin_ending {
    uint32_t number;
    uint32_t is_idle; /* If so, a new packet keeps the pin alive. */
};

struct wv_pin_sweep {
    struct wv_pin_control control;
    uint32_t ages;
    uint32_t listing;
    uint32_t since; /* The Unix second to put in the records. */
    uint32_t doubt; /* For so many seconds from it, a pin may not exist yet. */
    uint32_t stall_count, loss_count;
    const struct wv_pin_stall *stalls;
    const uint32_t *losses; /* When peers that fell silent were last heard. */
    /* If set, a device with the mapping in force. Only the pins that differ
     * from it are then logged. */
    struct wv_device *rules;
    struct wv_query *mapped; /* Scratch, for every entry of one call. */
    uint8_t *marks;          /* For each entry of the table. */
    uint64_t idle_room;      /* How many more idle or old pins may end. */

    /* Results. These two have room for every entry of one call. */
    struct wv_pin *records;
    struct wv_pin_ending *endings;
    uint64_t record_count, ending_count;
    uint64_t alive, pinned; /* These add up over calls, endings included. */
    /* With `rules`: the pins that need WV_PIN_MODE_OVERRIDES, and those with
     * an end in none of its pools. */
    uint64_t overriding, beyond_pools;
};

/* `pins` is a copy of the entries from `first` on. An entry that was being
 * written during the copy may be torn, so when listing, `earlier` must be a
 * copy made just before, for comparison. Otherwise pass `pins` twice. */
WV_EXPORT void wv_pin_sweep(struct wv_pin_sweep *sweep,
                            const struct wv_pin *earlier,
                            const struct wv_pin *pins, uint32_t first,
                            uint32_t count);

#endif
