/* SPDX-License-Identifier: Apache-2.0
 *
 * The two common cases of lispp/pins/flow.h: a flow has a pin, or has none and
 * needs none. Learning and displacing are left to Micro-C.
 *
 * A large table is not in the cache. So each step runs over the whole burst
 * and prefetches what the next one reads, and the misses overlap. */
#ifndef WV_VECTOR_PINS_H
#define WV_VECTOR_PINS_H

#include "lispp/pins/flow.h"
#include "state.h"

struct pins {
    struct wv_pin_table table;
    struct wide_field remote;
    wv_lane_field service, key_hash;
    /* The end to look for. */
    struct wide_field end;
    wv_lane_field end_port, hash, bucket;
    /* The pin that was found: its first word, its `used` and `state`, and its
     * other end. */
    wv_lane_field at, status, other_port;
    wv_lane_field state_now; /* Read again, once `used` has been written. */
    struct wide_field other;
};

/* wv_pin_mix(). Only the low words count, in and out. */
SIMD vector
mix(vector hash, vector word)
{
    vector product = TIMES(hash ^ word, WV_PIN_MULTIPLIER);

    return product << 20 | LOW_WORD(product) >> 12;
}

SIMD vector
mix_address(vector hash, struct wide address, condition ipv6)
{
    hash = mix(hash, address.low);
    return choose(ipv6,
                  mix(mix(mix(hash, address.low >> 32), address.high),
                      address.high >> 32),
                  hash);
}

/* The number of the lowest byte that is 0, or 8 if none is. */
SIMD vector
first_zero_byte(vector bytes)
{
    const uint64_t ones = 0x0101010101010101;
    vector zeros = (bytes - ones) & ~bytes & ones << 7;

    return INTRINSIC(sad_epu8, ((zeros - 1) & ~zeros) >> 7 & ones, all(0));
}

/* wv_pin_find(), for a packet whose first candidate was not its pin. */
TARGET static bool
find_one(const struct state *state, struct pins *pins, size_t lane,
         uint32_t side)
{
    struct wv_pin_key key = {.service = (uint32_t)pins->service[lane]};
    struct wv_pin_found found = {0};
    struct wv_endpoint end;

    wv_set_pair(key.remote.word, pins->remote.low[lane]);
    wv_set_pair(key.remote.word + 2, pins->remote.high[lane]);
    wv_set_pair(end.word, pins->end.low[lane]);
    wv_set_pair(end.word + 2, pins->end.high[lane]);
    end.word[WV_ENDPOINT_PORT] = (uint32_t)pins->end_port[lane];
    if (!wv_pin_find(state->worker, &pins->table, &key, &end, side,
                     key.service & WV_PIN_IPV6, (uint32_t)pins->hash[lane],
                     &found))
        return false;
    pins->at[lane] = found.at;
    pins->status[lane] = (uint64_t)found.state << 32 |
                         wv_pin_word(state->worker, found.at + WV_PIN_AT_USED);
    pins->other.low[lane] = wv_pair(found.other.word);
    pins->other.high[lane] = wv_pair(found.other.word + 2);
    pins->other_port[lane] = found.other.word[WV_ENDPOINT_PORT];
    return true;
}

SIMD void
hash_keys(const struct state *state, struct pins *pins, size_t first)
{
    condition ipv6 = is_in(state->ipv6, first);
    struct wide remote = remote_address(state, first);
    vector protocol = choose(is_in(state->tcp, first), all(WV_PROTOCOL_TCP),
                             all(WV_PROTOCOL_UDP));

    AT(pins->remote.low) = remote.low;
    AT(pins->remote.high) = remote.high;
    AT(pins->service) = LOW_WORD(AT(state->ports) << 16) |
                        only(ipv6, all(WV_PIN_IPV6)) | protocol;
    AT(pins->key_hash) = mix_address(
        mix(all(pins->table.control.seed), AT(pins->service)), remote, ipv6);
}

SIMD void
hash_ends(const struct state *state, struct pins *pins, size_t first,
          struct wide end, vector port, uint32_t side)
{
    AT(pins->end.low) = end.low;
    AT(pins->end.high) = end.high;
    AT(pins->end_port) = port;
    AT(pins->hash) = LOW_WORD(
        mix(mix_address(AT(pins->key_hash), end, is_in(state->ipv6, first)),
            port << 1 | side));
    AT(pins->bucket) = pins->table.control.index +
                       (AT(pins->hash) & pins->table.control.bucket_mask) *
                           WV_PIN_BUCKET_WORDS;
    prefetch(state->worker->device->pins, pins->bucket + first);
}

/* Sets `at` to the place of the first slot with the right tag, and returns the
 * packets that have one. Adds to `overflowing` those whose search may go on to
 * the next bucket. */
SIMD uint64_t
match_tags(const struct state *state, struct pins *pins, size_t first,
           uint64_t *overflowing)
{
    struct rows row =
        rows_of(state->worker->device->pins, pins->bucket + first);
    vector tags = AT(pins->hash) >> 24, slot;
    condition is_tagged;

    tags = choose(EQUAL(tags, 0), all(1), tags);
    for (size_t bits = 8; bits < 64; bits *= 2)
        tags |= tags << bits;
    slot = first_zero_byte(row.first ^ tags);
    slot += only(EQUAL(slot, 8),
                 first_zero_byte((row.second ^ tags) | ~0ull << 32));
    is_tagged = LESS(slot, WV_PIN_BUCKET_SLOTS);
    AT(pins->at) =
        AT(pins->bucket) + WV_PIN_BUCKET_AT_ENTRIES + only(is_tagged, slot);
    *overflowing |= set_of(has_any(row.second, ~0ull << 32), first);
    return set_of(is_tagged, first);
}

SIMD struct rows
entry_rows(const struct state *state, const struct pins *pins, size_t first,
           size_t at)
{
    return rows_of(state->worker->device->pins + at, pins->at + first);
}

SIMD struct wide
pin_address(const struct state *state, const struct pins *pins, size_t first,
            size_t at)
{
    struct rows row = entry_rows(state, pins, first, at);

    return address_in((struct wide){row.first, row.second},
                      is_in(state->ipv6, first));
}

/* wv_pin_read(), up to its second look at the state. */
SIMD uint64_t
read_entries(const struct state *state, struct pins *pins, size_t first,
             uint32_t side)
{
    struct rows last = entry_rows(state, pins, first, WV_PIN_AT_PORTS);
    vector differs, ports, pin_state;
    struct wide end, other, remote;

    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    end = pin_address(state, pins, first, 4 * (size_t)side);
    other = pin_address(state, pins, first, 4 * (size_t)!side);
    remote = pin_address(state, pins, first, WV_PIN_AT_REMOTE);
    ports = LOW_WORD(last.first);
    pin_state = last.second >> 32;
    differs = (end.low ^ AT(pins->end.low)) | (end.high ^ AT(pins->end.high)) |
              (remote.low ^ AT(pins->remote.low)) |
              (remote.high ^ AT(pins->remote.high)) |
              ((side ? ports & 0xffff : ports >> 16) ^ AT(pins->end_port)) |
              (last.first >> 32 ^ AT(pins->service)) |
              (WV_PIN_LIVE(pin_state) ^ 1);
    AT(pins->status) = last.second;
    AT(pins->other.low) = other.low;
    AT(pins->other.high) = other.high;
    AT(pins->other_port) = side ? ports >> 16 : ports & 0xffff;
    return set_of(EQUAL(differs, 0) &
                      ~LESS(WV_PIN_SPAN(pins->table.ages),
                            WV_PIN_EPOCH(pins->table.ages - pin_state)),
                  first);
}

/* Returns the packets of `set` whose end has a pin. */
TARGET static uint64_t
find_pins(const struct state *state, struct pins *pins, uint64_t set,
          uint32_t side)
{
    const uint32_t *words = state->worker->device->pins;
    uint64_t tagged = 0, overflowing = 0, found = 0;

    EACH_VECTOR(set)
    tagged |= match_tags(state, pins, first, &overflowing);
    tagged &= set;
    EACH_LANE(set & overflowing & ~tagged)
    __builtin_prefetch(
        words +
        wv_pin_bucket(&pins->table, wv_pin_next((uint32_t)pins->hash[lane])));
    look_up(words, pins->at, tagged);
    EACH_VECTOR(tagged)
    {
        prefetch(words, pins->at + first);
        AT(pins->at) = only(is_in(tagged, first), AT(pins->at));
    }
    EACH_VECTOR(tagged)
    found |= tagged & read_entries(state, pins, first, side);
    EACH_LANE(set & (tagged | overflowing) & ~found)
    found |= (uint64_t)find_one(state, pins, lane, side) << lane;
    return found;
}

SIMD vector
tcp_flags_of(const struct state *state, size_t first)
{
    return only(is_in(state->tcp, first), AT(state->transport) >> 48);
}

/* The first half of wv_pin_refresh(). Most packets find `used` as they would
 * leave it. Returns whether it wrote. */
SIMD bool
refresh(const struct state *state, const struct pins *pins, uint64_t pinned,
        size_t first)
{
    vector flags = tcp_flags_of(state, first);
    vector wanted = pins->table.control.second << WV_PIN_SECOND_SHIFT |
                    WV_SEEN_OUT << state->inbound |
                    only(has_any(flags, WV_ACK), all(WV_SEEN_ACK));
    vector stale = ((AT(pins->status) ^ wanted) &
                    (wanted | ~0u << WV_PIN_SECOND_SHIFT | WV_SEEN_RESET)) |
                   (flags & (WV_SYN | WV_FIN | WV_RST));
    uint64_t writes = pinned & set_of(~EQUAL(stale, 0), first);

    EACH_LANE(writes)
    {
        uint32_t at = (uint32_t)pins->at[lane] + WV_PIN_AT_USED;
        uint32_t tcp_flags =
            state->tcp >> lane & 1 ? state->transport[lane] >> 48 : 0;

        wv_pin_set(state->worker, at,
                   wv_pin_used(&pins->table, wv_pin_word(state->worker, at),
                               tcp_flags, state->inbound));
    }
    return writes;
}

/* The second half, and then the pins' other ends become the packets'. */
SIMD void
follow_pins(struct state *state, const struct pins *pins, uint64_t pinned,
            size_t first, uint32_t closing)
{
    condition has_pin = is_in(pinned, first);
    vector pin_state = AT(pins->status) >> 32;
    condition is_old =
        has_pin & ~EQUAL(WV_PIN_EPOCH(pins->table.ages - pin_state), 0);

    state->active &=
        ~set_of(has_pin & (EQUAL(AT(pins->at), closing) |
                           has_any(AT(pins->status), WV_SEEN_PASSING) |
                           ~EQUAL(AT(pins->state_now), pin_state)),
                first);
    state->with_old_pin |= set_of(is_old, first);
    AT(state->network.low) = only(~has_pin, AT(state->network.low));
    AT(state->network.high) = only(~has_pin, AT(state->network.high));
    AT(state->host.low) =
        choose(has_pin, AT(pins->other.low), AT(state->host.low));
    AT(state->host.high) =
        choose(has_pin, AT(pins->other.high), AT(state->host.high));
    AT(state->port) = choose(has_pin, AT(pins->other_port), AT(state->port));
}

/* The packets whose kind of flow is being learned, by wv_pin_kind(). */
SIMD uint64_t
to_learn(const struct state *state, uint32_t mode, size_t first)
{
    vector kind = choose(EQUAL(remote_port(state, first), WV_PIN_DNS_PORT),
                         all(WV_PIN_KIND_DNS), all(WV_PIN_KIND_UDP));

    kind = choose(is_in(state->tcp, first), all(WV_PIN_KIND_TCP), kind);
    return set_of(has_any(all(mode) >> kind, 1), first);
}

/* The step before the cipher. Returns the packets that need it. */
TARGET static uint64_t
recall_pins(struct state *state, struct pins *pins)
{
    uint64_t asked = state->active, pinned, unpinned;
    uint32_t mode, closing;
    bool wrote = false;

    wv_pin_table_load(state->worker, &pins->table);
    mode = pins->table.control.mode;
    if (mode & WV_PIN_MODE_OVERRIDES)
        state->exempt = state->not_pool = 0;
    EACH_VECTOR(asked)
    {
        hash_keys(state, pins, first);
        hash_ends(state, pins, first, own_address(state, first),
                  AT(state->port), state->inbound);
    }
    pinned = find_pins(state, pins, asked, state->inbound);
    EACH_VECTOR(pinned)
    wrote |= refresh(state, pins, pinned, first);
    /* One fence serves the whole burst. */
    if (wrote)
        wv_pin_fence();
    closing = wv_pin_word(state->worker, WV_PIN_CLOSING_AT);
    EACH_LANE(pinned)
    pins->state_now[lane] =
        wv_pin_word(state->worker, (uint32_t)pins->at[lane] + WV_PIN_AT_STATE);
    EACH_VECTOR(pinned)
    follow_pins(state, pins, pinned, first, closing);
    EACH_LANE(state->with_old_pin & state->has_clock)
    state->clock_mask[lane] = wv_pin_word(
        state->worker,
        wv_pin_clock_mask_at(&pins->table, (uint32_t)pins->at[lane]));

    unpinned = asked & ~pinned;
    EACH_VECTOR(unpinned)
    state->active &=
        ~(unpinned &
          (mode & WV_PIN_MODE_GUARD ? ~0ull : to_learn(state, mode, first)));
    return unpinned & state->active;
}

/* The step after it: a pin that has a packet's result may displace it. */
TARGET static void
check_results(struct state *state, struct pins *pins, uint64_t set)
{
    EACH_VECTOR(set)
    hash_ends(state, pins, first, new_address(state, first), AT(state->port),
              !state->inbound);
    state->active &= ~find_pins(state, pins, set, !state->inbound);
}

#endif
