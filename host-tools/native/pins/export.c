/* SPDX-License-Identifier: Apache-2.0 */
#include "pins/judge.h"
#include "pins/records.h"

_Static_assert(sizeof(struct wv_pin_record) == 72 &&
                   offsetof(struct wv_pin, used) ==
                       offsetof(struct wv_pin_record, last_packet) &&
                   WV_SEEN_OUT == 1 && WV_SEEN_IN == 2 &&
                   WV_SEEN_FIN_OUT == 4 && WV_SEEN_FIN_IN == 8 &&
                   WV_SEEN_RESET == 16 && WV_SEEN_ACK == 32 &&
                   WV_SEEN_PASSING == 64 && WV_PIN_IPV6 == 0x100,
               "stored records must not follow a change of the registers");

static bool
is_news(const struct wv_pin_control *lag, const struct wv_pin_told *told,
        const struct wv_pin_told *now, uint32_t service)
{
    if (now->state != told->state)
        return true;
    if (!WV_PIN_LIVE(now->state))
        return false;
    return now->clock_mask != told->clock_mask ||
           (now->used ^ told->used) & WV_RECORD_SEEN ||
           (now->used != told->used &&
            wv_pin_life(lag, service, told->used) != WV_PIN_AWAKE);
}

static void
write_record(const struct wv_pin_export *job, struct wv_pin_record *record,
             const struct wv_pin *pin, const struct wv_pin_told *now)
{
    memcpy(record, pin, offsetof(struct wv_pin, used));
    record->last_packet =
        job->now - (uint32_t)wv_pin_silence(now->used, job->control.second);
    record->flags =
        (uint16_t)((now->used & WV_RECORD_SEEN) | WV_RECORD_LIVE |
                   WV_PIN_INBOUND(now->state) * WV_RECORD_INBOUND |
                   WV_PIN_DISPLACED(now->state) * WV_RECORD_DISPLACED);
    record->keys = (uint16_t)WV_PIN_EPOCH(now->state);
    record->clock_mask = now->clock_mask;
}

size_t
wv_pin_export(const struct wv_pin_export *job, const struct wv_pin *earlier,
              const struct wv_pin *pins, const uint32_t *clock_masks,
              uint32_t first, uint32_t count)
{
    struct wv_pin_control lag =
        wv_pin_lag_clock(&job->control, job->control.second);
    struct wv_pin_record *record = job->records;

    for (uint32_t i = 0; i < count; i++) {
        struct wv_pin_told never = {0}, now;
        struct wv_pin_told *told = job->told ? &job->told[first + i] : &never;

        now.state = __atomic_load_n(&earlier[i].state, __ATOMIC_ACQUIRE);
        now.state *= WV_PIN_LIVE(now.state);
        now.used = __atomic_load_n(&pins[i].used, __ATOMIC_RELAXED);
        now.clock_mask = __atomic_load_n(&clock_masks[i], __ATOMIC_RELAXED);
        if (!is_news(&lag, told, &now, pins[i].service))
            continue;
        /* Only the host ends a pin, so one that was live has not changed. */
        *record = (struct wv_pin_record){.entry = first + i};
        if (now.state)
            write_record(job, record, &pins[i], &now);
        *told = now;
        record++;
    }
    return (size_t)(record - job->records);
}

size_t
wv_pin_replay(struct wv_pin_record *entries, size_t room,
              const struct wv_pin_record *records, size_t count)
{
    size_t reach = 0;

    for (size_t i = 0; i < count; i++) {
        size_t number = records[i].entry;

        if (number >= room)
            return room + 1;
        entries[number] = records[i];
        reach = number < reach ? reach : number + 1;
    }
    return reach;
}
