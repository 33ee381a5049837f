/* SPDX-License-Identifier: Apache-2.0
 *
 * What the sweep and an import both ask about a pin. */
#ifndef WV_PINS_JUDGE_H
#define WV_PINS_JUDGE_H

#include <string.h>

#include "lispp/pins/idle.h"
#include "lookup/lookup.h"

/* `side` is 0 for the inside end and 1 for the outside. */
static inline struct wv_query
wv_pin_query(const struct wv_pin *pin, uint32_t side)
{
    struct wv_query query = {.inbound = side,
                             .ipv6 = (pin->service & WV_PIN_IPV6) != 0,
                             .protocol = pin->service & 0xff};

    memcpy(query.remote.word, pin->remote, sizeof(pin->remote));
    query.remote.word[WV_ENDPOINT_PORT] = pin->service >> 16;
    memcpy(query.endpoint.word, pin->addresses[side], sizeof(pin->remote));
    query.endpoint.word[WV_ENDPOINT_PORT] =
        side ? pin->ports & 0xffff : pin->ports >> 16;
    return query;
}

/* Whether the rules map a pin's flow as the pin does. Such a pin displaces
 * nothing, and look-ups need not know of it. `mapped` is the rules' answer for
 * its inside end. */
static inline bool
wv_pin_is_redundant(const struct wv_pin *pin, const struct wv_query *mapped)
{
    struct wv_query outside = wv_pin_query(pin, 1);

    if (pin->used & WV_SEEN_PASSING)
        return WV_IS_PASSED(mapped->reason);
    return WV_PERMUTES(mapped->reason) &&
           !memcmp(&mapped->endpoint, &outside.endpoint,
                   sizeof(outside.endpoint));
}

/* What a device needs to find a pin that is not redundant. */
struct wv_pin_needs {
    bool overrides;    /* WV_PIN_MODE_OVERRIDES */
    bool beyond_pools; /* A watch on a prefix that is in none of its pools. */
};

static inline struct wv_pin_needs
wv_pin_needs_of(struct wv_worker *rules, const struct wv_pin *pin,
                const struct wv_query *mapped)
{
    struct wv_query outside = wv_pin_query(pin, 1);
    struct wv_job job;
    uint32_t reason = wv_plan_query(rules, &job, &outside);

    return (struct wv_pin_needs){(pin->used & WV_SEEN_PASSING) ||
                                     !WV_PERMUTES(mapped->reason) ||
                                     !WV_PERMUTES(reason),
                                 !mapped->pool || !job.pool};
}

/* The seconds from a pin's last packet until `second`; it may be negative. */
static inline int32_t
wv_pin_silence(uint32_t used, uint32_t second)
{
    return (int32_t)((second << WV_PIN_SECOND_SHIFT) -
                     (used & ~0u << WV_PIN_SECOND_SHIFT)) >>
           WV_PIN_SECOND_SHIFT;
}

static inline uint32_t
wv_pin_stamped(uint32_t used, uint32_t second)
{
    return second << WV_PIN_SECOND_SHIFT | (used & 0xff);
}

/* A copy of a pin hears of its later packets only once a quarter of its idle
 * time has passed. This is a clock at `second` by which a pin is awake while
 * its copy may lack such packets. */
static inline struct wv_pin_control
wv_pin_lag_clock(const struct wv_pin_control *control, uint32_t second)
{
    struct wv_pin_control lag = *control;

    lag.second = second;
    for (size_t kind = 0; kind <= WV_PIN_KIND_DNS; kind++)
        lag.idle_seconds[kind] /= 4;
    return lag;
}

/* The `used` of a copy whose source was last heard at `lag->second`, if the
 * flow was as busy as it could have been. */
static inline uint32_t
wv_pin_allow_for_lag(const struct wv_pin_control *lag, uint32_t service,
                     uint32_t used)
{
    return wv_pin_silence(used, lag->second) > 0 &&
                   wv_pin_life(lag, service, used) == WV_PIN_AWAKE
               ? wv_pin_stamped(used, lag->second)
               : used;
}

#endif
