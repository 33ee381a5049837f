/* SPDX-License-Identifier: Apache-2.0
 *
 * lispp/unlink.h in vectors. A packet's secret is one more AES block. */
#ifndef WV_VECTOR_UNLINK_H
#define WV_VECTOR_UNLINK_H

#include "lispp/unlink.h"
#include "state.h"

/* Two NOPs and a timestamps option, as RFC 7323's appendix A lays them out. */
#define USUAL_TIMESTAMPS 0x0101080a
#define SIZE_WITH_TIMESTAMPS (WV_TCP_SIZE + 12)

_Static_assert(WV_UNLINKING_AT_FIELDS == 0 && WV_UNLINKING_AT_KEY == 1 &&
                   WV_UNLINKING_AT_SHUFFLE == 2,
               "these are read by their place");

/* Reads the subscribers' clocks. A packet whose options may have it elsewhere
 * is left to Micro-C. */
SIMD void
find_clocks(struct state *state)
{
    uint64_t cut_short = 0, has_room = 0, is_usual = 0, has_ack = 0;
    wv_lane_field options_at;

    EACH_VECTOR(state->unlinked)
    {
        struct rows record =
            rows_of(state->worker->bank, state->unlinking + first);
        vector header = ip_header_size(is_in(state->ipv6, first));
        vector size = AT(state->transport) >> 60 << 2;
        condition wanted = is_in(state->unlinked & state->tcp, first) &
                           has_any(record.first, WV_UNLINK_TCP_TIMESTAMPS);
        condition is_cut = LESS(AT(state->room), header + size);
        condition fits = wanted & ~is_cut & ~LESS(size, SIZE_WITH_TIMESTAMPS);

        AT(options_at) = AT(state->ip) + only(fits, header + 16);
        AT(state->unlink_key) = record.first;
        AT(state->shuffle) = LOW_WORD(record.second);
        cut_short |= set_of(wanted & is_cut, first);
        has_room |= set_of(fits, first);
    }
    EACH_VECTOR(has_room)
    {
        struct rows options = wire_rows_at(options_at + first);

        is_usual |=
            set_of(EQUAL(LOW_WORD(options.first), USUAL_TIMESTAMPS), first);
        has_ack |= set_of(
            has_any(AT(state->transport), (uint64_t)WV_TCP_ACK << 48), first);
        AT(state->clock) =
            state->inbound ? LOW_WORD(options.second) : options.second >> 32;
    }
    state->active &= ~(cut_short | (has_room & ~is_usual));
    state->has_clock =
        has_room & is_usual & (state->inbound ? has_ack : ~0ull);
}

SIMD condition
masks_id(const struct state *state, uint64_t set, size_t first)
{
    return is_in(set & ~state->ipv6, first) &
           has_any(AT(state->unlink_key), WV_UNLINK_IP_ID);
}

/* Finds the index in the slots of each IPv4 packet's new IP ID. */
SIMD void
place_ids(const struct state *state, wv_lane_field places, uint64_t set)
{
    EACH_VECTOR(set & ~state->ipv6)
    {
        vector mask = AT(state->secret.low) >> 16 * state->inbound;

        AT(places) = only(masks_id(state, set, first),
                          AT(state->shuffle) + (state->inbound << 16) +
                              ((AT(state->ip_start) >> 16 ^ mask) & 0xffff));
    }
}

/* With many pools, the tables that shuffle IP IDs do not fit in the cache. */
SIMD void
prefetch_ids(const struct state *state, uint64_t set)
{
    wv_lane_field places;

    place_ids(state, places, set);
    EACH_VECTOR(set & ~state->ipv6)
    prefetch(state->worker->slots, places + first);
}

/* wv_unlink_secret(). */
TARGET static void
make_secrets(struct state *state, uint64_t set)
{
    struct wv_lanes *lanes = &state->lanes;

    if (!set)
        return;
    EACH_VECTOR(set)
    {
        struct wide inside = state->inbound ? new_address(state, first)
                                            : own_address(state, first);
        vector port =
            state->inbound ? AT(state->port) : AT(state->ports) >> 16;

        AT(lanes->halves[0]) = inside.low;
        AT(lanes->halves[1]) =
            LOW_WORD(inside.high) | port << 32 | inside.high >> 32 << 48;
        if (state->in_site_pool) {
            condition by_site = is_in(state->in_site_pool, first);

            AT(lanes->halves[0]) ^= only(
                by_site,
                (own_address(state, first).low ^ new_address(state, first).low)
                    << 32);
            AT(lanes->halves[1]) ^=
                only(by_site, AT(state->ports) >> 16 ^ AT(state->port));
        }
        AT(lanes->permutation) = (AT(state->unlink_key) & ~0xffffffffull) |
                                 WV_ENGINE_AES << WV_PARAMS_ENGINE_SHIFT |
                                 WV_AES_128_ROUNDS
                                     << WV_PARAMS_AES_ROUNDS_SHIFT;
    }
    wv_lanes_permute(state->worker->slots, lanes, set);
    EACH_VECTOR(set)
    {
        condition made = is_in(set, first);

        AT(state->secret.low) =
            choose(made, AT(lanes->halves[0]), AT(state->secret.low));
        AT(state->secret.high) =
            choose(made, AT(lanes->halves[1]), AT(state->secret.high));
    }
}

/* The changes to the IPv4 header's checksum, and to TCP's. */
struct changes {
    wv_lane_field ip, transport;
};

/* Masks `ip_start` and `clock`. `ids` has the shuffles' entries. */
SIMD void
mask_fields(struct state *state, struct changes *changes,
            const wv_lane_field ids, uint64_t set, size_t first,
            uint32_t inbound)
{
    condition has_id = masks_id(state, set, first);
    condition has_label = is_in(set & state->ipv6, first) &
                          has_any(AT(state->unlink_key), WV_UNLINK_FLOW_LABEL);
    vector late = AT(state->secret.high);
    vector after = AT(state->secret.low) >> 16 * !inbound;
    vector id = AT(state->ip_start) >> 16 & 0xffff;
    vector new_id = (AT(ids) ^ after) & 0xffff;
    vector offset = choose(is_in(state->with_old_pin, first),
                           AT(state->clock_mask), late >> 32);
    vector clock = AT(state->clock);

    AT(state->ip_start) ^= only(has_id, (id ^ new_id) << 16) |
                           only(has_label, (late & 0xfffff) << 32);
    AT(state->clock) = LOW_WORD(inbound ? clock - offset : clock + offset);
    AT(changes->ip) = only(has_id, (id ^ 0xffff) + new_id);
    AT(changes->transport) = only(is_in(state->has_clock, first),
                                  (clock ^ 0xffffffff) + AT(state->clock));
}

/* Masks the fields of `set`. It fills `changes` for all active packets. */
SIMD void
mask_all(struct state *state, struct changes *changes, uint64_t set,
         uint32_t inbound)
{
    wv_lane_field ids;

    place_ids(state, ids, set);
    look_up(state->worker->slots, ids, set & ~state->ipv6);
    EACH_VECTOR(state->active)
    mask_fields(state, changes, ids, set, first, inbound);
}

#endif
