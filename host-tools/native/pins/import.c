/* SPDX-License-Identifier: Apache-2.0 */
#include "lispp/pins/flow.h"
#include "pins/judge.h"
#include "pins/records.h"
#include "pins/sweep.h"

/* The cache misses of this many records overlap, outside the lock. */
#define AT_ONCE 32
/* A flow that sent here so lately keeps its pin, whatever a peer has. */
#define BUSY_SECONDS 10

/* A record, in this table's terms. */
struct arrival {
    const struct wv_pin_record *record;
    struct wv_pin pin;
    struct wv_pin_key key;
    struct wv_endpoint ends[2];
    uint32_t hashes[2];
};

struct importer {
    struct wv_pin_import *job;
    struct wv_worker worker;
    struct wv_pin_table table;
    struct wv_pin_control lag;
    size_t waiting;
};

static uint32_t
table_second(const struct importer *importer, uint32_t unix_second)
{
    /* A pin from a clock that is ahead, or long past, must not wrap around. */
    int32_t ago = (int32_t)(importer->job->now - unix_second);
    int32_t most = (1 << 23) - 1;

    return importer->table.control.second -
           (uint32_t)(ago < 0 ? 0 : (ago < most ? ago : most));
}

/* Returns false for a pin that has ended by now. */
static bool
receive(struct importer *importer, const struct wv_pin_record *record,
        struct arrival *arrival)
{
    const struct wv_pin_table *table = &importer->table;
    uint32_t age = WV_PIN_EPOCH(importer->job->their_ages - record->keys);
    uint32_t ipv6 = record->service & WV_PIN_IPV6;
    struct wv_pin *pin = &arrival->pin;

    if (!(record->flags & WV_RECORD_LIVE) ||
        age > WV_PIN_SPAN(importer->job->their_ages))
        return false;
    memcpy(pin, record, offsetof(struct wv_pin, used));
    pin->used = wv_pin_stamped(record->flags & WV_RECORD_SEEN,
                               table_second(importer, record->last_packet));
    if (importer->job->heard)
        pin->used =
            wv_pin_allow_for_lag(&importer->lag, pin->service, pin->used);
    if (wv_pin_life(&table->control, pin->service, pin->used) == WV_PIN_IDLE)
        return false;

    arrival->record = record;
    arrival->key.service = pin->service;
    memcpy(arrival->key.remote.word, pin->remote, sizeof(pin->remote));
    wv_pin_key_hash(table, &arrival->key, ipv6);
    for (uint32_t side = 0; side < 2; side++) {
        struct wv_endpoint *end = &arrival->ends[side];

        memcpy(end->word, pin->addresses[side], sizeof(pin->remote));
        end->word[WV_ENDPOINT_PORT] =
            side ? pin->ports & 0xffff : pin->ports >> 16;
        arrival->hashes[side] = wv_pin_hash(&arrival->key, end, side, ipv6);
        __builtin_prefetch(
            &importer->job->device
                 ->pins[wv_pin_bucket(table, arrival->hashes[side])],
            1);
    }
    if (age > WV_PIN_SPAN(table->ages))
        age = WV_PIN_SPAN(table->ages);
    pin->state = 1u << WV_PIN_LIVE_SHIFT |
                 (uint32_t) !!(record->flags & WV_RECORD_DISPLACED)
                     << WV_PIN_DISPLACED_SHIFT |
                 (uint32_t) !!(record->flags & WV_RECORD_INBOUND)
                     << WV_PIN_INBOUND_SHIFT |
                 wv_pin_subscriber(table, arrival->ends, ipv6)
                     << WV_PIN_SUBSCRIBER_SHIFT |
                 WV_PIN_EPOCH(table->ages - age);
    return true;
}

static size_t
number_of(const struct importer *importer, uint32_t at)
{
    return (at - importer->table.control.entries) / WV_PIN_WORDS;
}

static uint8_t *
marks_of(const struct importer *importer, uint32_t at)
{
    return &importer->job->marks[number_of(importer, at)];
}

/* Every peer hears from the record's source, so it is no news to them. */
static void
note_as_told(struct importer *importer, const struct arrival *arrival,
             uint32_t at)
{
    importer->job->told[number_of(importer, at)] = (struct wv_pin_told){
        wv_pin_word(&importer->worker, at + WV_PIN_AT_STATE),
        arrival->pin.used, arrival->record->clock_mask};
}

/* How much later the arrival's last packet was than that of a pin here. */
static int32_t
lead_over(const struct arrival *arrival, uint32_t used)
{
    return wv_pin_silence(used, WV_PIN_SECOND(arrival->pin.used));
}

/* The table has this very pin. The later packet decides if the flow has
 * closed; a worker's write in between is later still, and stays. */
static void
merge(struct importer *importer, const struct arrival *arrival, uint32_t at)
{
    const uint32_t lasting = WV_SEEN_OUT | WV_SEEN_IN | WV_SEEN_ACK;
    uint32_t *words = importer->job->device->pins;
    uint32_t mask_at = wv_pin_clock_mask_at(&importer->table, at);
    uint32_t ours = wv_pin_word(&importer->worker, at + WV_PIN_AT_USED);
    uint32_t theirs = arrival->pin.used;
    uint32_t used = lead_over(arrival, ours) > 0 ? theirs : ours;

    used = (used & ~(uint32_t)WV_SEEN_PASSING) | (ours & WV_SEEN_PASSING) |
           ((ours | theirs) & lasting);
    if (used != ours)
        __atomic_compare_exchange_n(&words[at + WV_PIN_AT_USED], &ours, used,
                                    false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED);
    if (!wv_pin_word(&importer->worker, mask_at))
        wv_pin_set(&importer->worker, mask_at, arrival->record->clock_mask);
    /* Otherwise two boxes could tell each other of their difference for ever.
     */
    if (used == theirs &&
        wv_pin_word(&importer->worker, mask_at) == arrival->record->clock_mask)
        note_as_told(importer, arrival, at);
}

static void
refuse(struct wv_pin_import *job, const struct arrival *arrival,
       uint64_t *cause)
{
    job->refused[job->without_room + job->conflicts] = arrival->record->entry;
    ++*cause;
}

/* Other pins, at `rivals`, have one or both of its ends. The pin with the
 * latest packet wins, so two boxes choose the same one. */
static void
contend(struct importer *importer, const struct arrival *arrival,
        const uint32_t *rivals)
{
    const struct wv_pin_control *control = &importer->table.control;
    bool is_blocked = false;

    for (size_t side = 0; side < 2; side++) {
        uint32_t used;

        if (!rivals[side])
            continue;
        used = wv_pin_word(&importer->worker, rivals[side] + WV_PIN_AT_USED);
        if (lead_over(arrival, used) < 0) {
            if (wv_pin_silence(arrival->pin.used, control->second) >=
                BUSY_SECONDS)
                return; /* The source gives way once it hears of the rival. */
            /* Of two busy flows, each may seem the later at its own box. */
            is_blocked = true;
        }
        is_blocked |=
            wv_pin_life(control, arrival->pin.service, used) == WV_PIN_AWAKE &&
            (!lead_over(arrival, used) ||
             wv_pin_silence(used, control->second) < BUSY_SECONDS);
    }
    if (is_blocked) {
        refuse(importer->job, arrival, &importer->job->conflicts);
        return;
    }
    for (size_t side = 0; side < 2; side++) {
        if (rivals[side])
            *marks_of(importer, rivals[side]) |= WV_MARK_EVICTED;
    }
    importer->job->waiting[importer->waiting++] = *arrival->record;
}

/* Returns the entry of the pin if it is new, or 0. */
static uint32_t
place(struct importer *importer, const struct arrival *arrival)
{
    struct wv_worker *worker = &importer->worker;
    const struct wv_pin_table *table = &importer->table;
    const struct wv_pin *pin = &arrival->pin;
    uint32_t groups[2] = {wv_pin_group(table, arrival->hashes[0]),
                          wv_pin_group(table, arrival->hashes[1])};
    uint32_t rivals[2] = {0}, at = 0;
    struct wv_pin_found found;
    struct wv_pin_key scratch;

    wv_pin_lock(worker, groups[0], groups[1]);
    for (uint32_t side = 0; side < 2; side++) {
        if (wv_pin_find(worker, table, &arrival->key, &arrival->ends[side],
                        side, pin->service & WV_PIN_IPV6,
                        arrival->hashes[side], &found))
            rivals[side] = found.at;
    }
    if (!rivals[0] && !rivals[1] && wv_pin_has_room(worker, table, pin->state))
        at = wv_pin_allocate(worker, table, &scratch, &found.other);
    if (at)
        at = wv_pin_fill(worker, table, at, &arrival->key, &arrival->ends[0],
                         &arrival->ends[1], pin->used, pin->state);
    if (at)
        wv_pin_set(worker, wv_pin_clock_mask_at(table, at),
                   arrival->record->clock_mask);
    wv_pin_unlock(worker, groups[0], groups[1]);

    if (rivals[0] != rivals[1])
        contend(importer, arrival, rivals);
    else if (rivals[0])
        merge(importer, arrival, rivals[0]);
    else if (at)
        note_as_told(importer, arrival, at);
    else
        refuse(importer->job, arrival, &importer->job->without_room);
    importer->job->added += at != 0;
    return at;
}

static void
place_all(struct importer *importer, const struct arrival *arrivals,
          size_t count)
{
    struct wv_pin_import *job = importer->job;
    struct wv_query mapped[AT_ONCE];
    const struct wv_pin *added[AT_ONCE];
    uint32_t entries[AT_ONCE];
    size_t judged = 0;

    for (size_t i = 0; i < count; i++) {
        if ((entries[judged] = place(importer, &arrivals[i])) &&
            job->is_live) {
            added[judged] = &arrivals[i].pin;
            mapped[judged++] = wv_pin_query(&arrivals[i].pin, 0);
        }
    }
    if (judged)
        wv_lookup_in_bank(&importer->worker, mapped, judged);
    for (size_t i = 0; i < judged; i++) {
        if (wv_pin_is_redundant(added[i], &mapped[i]))
            continue;
        *marks_of(importer, entries[i]) |= WV_MARK_ADOPTED;
        job->unlogged++;
        job->overriding +=
            wv_pin_needs_of(&importer->worker, added[i], &mapped[i]).overrides;
    }
}

size_t
wv_pin_import(struct wv_pin_import *job, const struct wv_pin_record *records,
              size_t count)
{
    /* The caller is the one who switches banks, so it need not be counted as
     * their user, and must not be counted as a running worker. */
    struct wv_stats uncounted;
    struct importer importer = {
        .job = job,
        .worker = {.device = job->device, .stats = &uncounted},
        .table.ages = job->ages};
    struct arrival arrivals[AT_ONCE];

    wv_bank_enter(&importer.worker, wv_generation(&importer.worker));
    wv_pin_control_read(&importer.worker, (uint32_t *)&importer.table.control);
    importer.lag = wv_pin_lag_clock(&importer.table.control,
                                    table_second(&importer, job->heard));
    for (size_t next = 0; next < count;) {
        size_t arrived = 0;

        while (next < count && arrived < AT_ONCE)
            arrived +=
                receive(&importer, &records[next++], &arrivals[arrived]);
        place_all(&importer, arrivals, arrived);
    }
    return importer.waiting;
}
