/* SPDX-License-Identifier: Apache-2.0 */
#include "pins/sweep.h"

#include "pins/judge.h"

static void
count_needs(struct wv_pin_sweep *sweep, struct wv_worker *rules,
            const struct wv_pin *pin, const struct wv_query *mapped)
{
    struct wv_pin_needs needs = wv_pin_needs_of(rules, pin, mapped);

    sweep->overriding += needs.overrides;
    sweep->beyond_pools += needs.beyond_pools;
}

static void
record_start(struct wv_pin_sweep *sweep, const struct wv_pin *pin)
{
    struct wv_pin *made = &sweep->records[sweep->record_count++];

    *made = *pin;
    made->used = sweep->since;
    made->state =
        WV_PIN_DISPLACED(pin->state) ? WV_PIN_WAS_DISPLACED : WV_PIN_KEPT;
    made->state |= sweep->doubt << WV_PIN_DOUBT_SHIFT;
}

static bool
is_idle(const struct wv_pin_sweep *sweep, const struct wv_pin *pin)
{
    uint32_t stamp = pin->used & ~0u << WV_PIN_SECOND_SHIFT;
    uint32_t used = pin->used;

    if (wv_pin_life(&sweep->control, pin->service, used) != WV_PIN_IDLE)
        return false;
    for (uint32_t i = 0; i < sweep->loss_count; i++) {
        struct wv_pin_control lag =
            wv_pin_lag_clock(&sweep->control, sweep->losses[i]);

        if (wv_pin_life(&sweep->control, pin->service,
                        wv_pin_allow_for_lag(&lag, pin->service, used)) !=
            WV_PIN_IDLE)
            return false;
    }
    for (uint32_t i = 0; i < sweep->stall_count; i++) {
        uint32_t from = sweep->stalls[i].from << WV_PIN_SECOND_SHIFT;
        uint32_t until = sweep->stalls[i].until << WV_PIN_SECOND_SHIFT;

        if (stamp - from < until - from)
            used = pin->used - stamp + until;
    }
    return wv_pin_life(&sweep->control, pin->service, used) == WV_PIN_IDLE;
}

static void
add_ending(struct wv_pin_sweep *sweep, uint32_t number, bool only_idle)
{
    sweep->endings[sweep->ending_count++] =
        (struct wv_pin_ending){number, only_idle};
}

void
wv_pin_sweep(struct wv_pin_sweep *sweep, const struct wv_pin *earlier,
             const struct wv_pin *pins, uint32_t first, uint32_t count)
{
    struct wv_worker rules;

    if (sweep->rules) {
        for (uint32_t i = 0; i < count; i++)
            sweep->mapped[i] = wv_pin_query(&pins[i], 0);
        wv_lookup(sweep->rules, sweep->mapped, count);
        rules = wv_worker_of(sweep->rules, 0);
        wv_bank_enter(&rules, wv_generation(&rules));
    }
    sweep->record_count = sweep->ending_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        const struct wv_pin *pin = &pins[i];
        uint8_t *marks = &sweep->marks[first + i];
        uint32_t displaced = WV_PIN_DISPLACED(pin->state);
        bool is_current = wv_pin_is_current(pin->state, sweep->ages);
        bool is_needed = is_current, may_stay;

        if (sweep->listing == WV_LIST_ALL)
            *marks &= WV_MARK_EVICTED;
        if (!WV_PIN_LIVE(pin->state) || pin->state != earlier[i].state)
            continue;
        if (sweep->rules && is_current) {
            is_needed = !wv_pin_is_redundant(pin, &sweep->mapped[i]);
            if (is_needed)
                count_needs(sweep, &rules, pin, &sweep->mapped[i]);
        }
        /* Logged even if it is about to end, since it was in force until
         * now. */
        if (*marks & WV_MARK_ADOPTED ||
            (!(*marks & WV_MARK_LOGGED) && is_needed &&
             sweep->listing + displaced >= WV_LIST_ALL)) {
            record_start(sweep, pin);
            *marks = (*marks & WV_MARK_EVICTED) | WV_MARK_LOGGED;
        }
        may_stay = is_current && !(*marks & WV_MARK_EVICTED);
        if (sweep->idle_room && (!may_stay || is_idle(sweep, pin))) {
            add_ending(sweep, first + i, may_stay);
            sweep->idle_room--;
        }
        sweep->alive++;
        sweep->pinned += *marks & WV_MARK_LOGGED;
    }
    if (sweep->rules)
        wv_bank_count_out(&rules);
}
