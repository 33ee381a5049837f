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

/* Reads the subscriber's clock. A packet whose options may have it elsewhere
 * is left to Micro-C. */
SIMD void
find_clocks(struct state *state, size_t first)
{
    struct rows record = rows_at(bank_pointers(state, AT(state->unlinking)));
    vector header = ip_header_size(is_in(state->ipv6, first));
    vector size = AT(state->transport) >> 60 << 2;
    vector wanted = is_in(state->unlinked & state->tcp, first) &
                    has_any(record.first, WV_UNLINK_TCP_TIMESTAMPS);
    vector is_cut = LESS(AT(state->room), header + size);
    vector has_room =
        wanted & ~is_cut & ~LESS(size, all(SIZE_WITH_TIMESTAMPS));
    struct rows options =
        wire_rows_at(AT(state->ip) + (has_room & (header + 16)));
    vector is_usual =
        has_room & EQUAL(LOW_WORD(options.first), USUAL_TIMESTAMPS);

    state->active &=
        ~set_of((wanted & is_cut) | (has_room & ~is_usual), first);
    if (state->inbound)
        is_usual &= has_any(AT(state->transport) >> 48, WV_TCP_ACK);
    state->has_clock |= set_of(is_usual, first);
    AT(state->clock) =
        state->inbound ? LOW_WORD(options.second) : options.second >> 32;
    AT(state->unlink_key) = record.first;
    AT(state->shuffle) = LOW_WORD(record.second);
}

/* Where in the slots each new identification is, or 0. */
SIMD vector
shuffle_entry(const struct state *state, vector has_id, size_t first)
{
    vector mask = AT(state->secret.low) >> 16 * state->inbound;

    return (AT(state->shuffle) + (state->inbound << 16) +
            ((AT(state->ip_start) >> 16 ^ mask) & 0xffff)) &
           has_id;
}

SIMD vector
masks_id(const struct state *state, uint64_t set, size_t first)
{
    return is_in(set & ~state->ipv6, first) &
           has_any(AT(state->unlink_key), WV_UNLINK_IP_ID);
}

/* wv_unlink_secret(). Many pools' shuffles do not fit in the cache, so it
 * prefetches the entries. */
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
            vector by_site = is_in(state->in_site_pool, first);

            AT(lanes->halves[0]) ^=
                (own_address(state, first).low ^ new_address(state, first).low)
                    << 32 &
                by_site;
            AT(lanes->halves[1]) ^=
                (AT(state->ports) >> 16 ^ AT(state->port)) & by_site;
        }
        AT(lanes->permutation) = (AT(state->unlink_key) & ~0xffffffffull) |
                                 WV_ENGINE_AES << WV_PARAMS_ENGINE_SHIFT |
                                 WV_AES_128_ROUNDS
                                     << WV_PARAMS_AES_ROUNDS_SHIFT;
    }
    wv_lanes_permute(state->worker->slots, lanes, set);
    EACH_VECTOR(set)
    {
        vector made = is_in(set, first);

        AT(state->secret.low) =
            choose(made, AT(lanes->halves[0]), AT(state->secret.low));
        AT(state->secret.high) =
            choose(made, AT(lanes->halves[1]), AT(state->secret.high));
        if (set & ~state->ipv6)
            prefetch(
                (uintptr_t)state->worker->slots +
                4 * shuffle_entry(state, masks_id(state, set, first), first));
    }
}

/* The changes to the IPv4 header's checksum, and to TCP's. */
struct changes {
    vector ip, transport;
};

/* Masks `ip_start` and `clock`. */
SIMD struct changes
mask_fields(struct state *state, uint64_t set, size_t first, uint32_t inbound)
{
    vector fields = AT(state->unlink_key) & is_in(set, first),
           ipv6 = is_in(state->ipv6, first);
    vector late = AT(state->secret.high), has_id = masks_id(state, set, first);
    vector after = AT(state->secret.low) >> 16 * !inbound;
    vector id = AT(state->ip_start) >> 16 & 0xffff;
    vector new_id = (load_words(state->worker->slots,
                                shuffle_entry(state, has_id, first)) ^
                     after) &
                    0xffff;
    vector label =
        late & 0xfffff & has_any(fields, WV_UNLINK_FLOW_LABEL) & ipv6;
    vector offset = choose(is_in(state->with_old_pin, first),
                           AT(state->clock_mask), late >> 32);
    vector clock = AT(state->clock);

    AT(state->ip_start) ^= ((id ^ new_id) & has_id) << 16 | label << 32;
    AT(state->clock) = LOW_WORD(inbound ? clock - offset : clock + offset);
    return (struct changes){((id ^ 0xffff) + new_id) & has_id,
                            ((clock ^ 0xffffffff) + AT(state->clock)) &
                                is_in(state->has_clock, first)};
}

#endif
