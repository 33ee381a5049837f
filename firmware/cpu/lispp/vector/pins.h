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
    wv_lane_field end_port, hash;
    /* The pin that was found: its first word, its `used` and `state`, and its
     * other end. */
    wv_lane_field at, status, other_port;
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
mix_address(vector hash, struct wide address, vector ipv6)
{
    hash = mix(hash, address.low);
    return choose(ipv6,
                  mix(mix(mix(hash, address.low >> 32), address.high),
                      address.high >> 32),
                  hash);
}

SIMD vector
pin_pointers(const struct state *state, vector words)
{
    return (uintptr_t)state->worker->device->pins + 4 * words;
}

SIMD vector
bucket_of(const struct pins *pins, vector hash)
{
    return pins->table.control.index +
           (hash & pins->table.control.bucket_mask) * WV_PIN_BUCKET_WORDS;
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
    vector ipv6 = is_in(state->ipv6, first);
    struct wide remote = remote_address(state, first);
    vector protocol = choose(is_in(state->tcp, first), all(WV_PROTOCOL_TCP),
                             all(WV_PROTOCOL_UDP));

    AT(pins->remote.low) = remote.low;
    AT(pins->remote.high) = remote.high;
    AT(pins->service) =
        LOW_WORD(AT(state->ports) << 16) | (ipv6 & WV_PIN_IPV6) | protocol;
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
    prefetch(pin_pointers(state, bucket_of(pins, AT(pins->hash))));
}

/* Sets `at` to the entry of the first slot with the right tag, or to 0.
 * Returns the packets whose search may go on to the next bucket. */
SIMD uint64_t
match_tags(const struct state *state, struct pins *pins, size_t first)
{
    vector bucket = bucket_of(pins, AT(pins->hash));
    struct rows row = rows_at(pin_pointers(state, bucket));
    vector tags = AT(pins->hash) >> 24, slot, is_tagged;

    tags -= EQUAL(tags, 0);
    for (size_t bits = 8; bits < 64; bits *= 2)
        tags |= tags << bits;
    slot = first_zero_byte(row.first ^ tags);
    slot +=
        EQUAL(slot, 8) & first_zero_byte((row.second ^ tags) | ~0ull << 32);
    is_tagged = LESS(slot, all(WV_PIN_BUCKET_SLOTS));
    AT(pins->at) = is_tagged & load_words(state->worker->device->pins,
                                          bucket + WV_PIN_BUCKET_AT_ENTRIES +
                                              (slot & is_tagged));
    prefetch(pin_pointers(state, AT(pins->at)));
    return set_of(has_any(row.second, ~0ull << 32), first);
}

SIMD struct wide
pin_address(const union spilled *entries, size_t at, vector ipv6)
{
    struct rows row = load_rows(entries, 4 * (ptrdiff_t)at);

    return address_in((struct wide){row.first, row.second}, ipv6);
}

/* wv_pin_read(), up to its second look at the state. */
SIMD uint64_t
read_entries(const struct state *state, struct pins *pins, size_t first,
             uint32_t side)
{
    vector ipv6 = is_in(state->ipv6, first), differs, ports, pin_state;
    struct wide end, other, remote;
    union spilled entries;
    struct rows last;

    spill(&entries, pin_pointers(state, AT(pins->at)));
    last = load_rows(&entries, 4 * (ptrdiff_t)WV_PIN_AT_PORTS);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    end = pin_address(&entries, 4 * (size_t)side, ipv6);
    other = pin_address(&entries, 4 * (size_t)!side, ipv6);
    remote = pin_address(&entries, WV_PIN_AT_REMOTE, ipv6);
    ports = LOW_WORD(last.first);
    pin_state = last.second >> 32;
    differs = (end.low ^ AT(pins->end.low)) | (end.high ^ AT(pins->end.high)) |
              (remote.low ^ AT(pins->remote.low)) |
              (remote.high ^ AT(pins->remote.high)) |
              ((side ? ports & 0xffff : ports >> 16) ^ AT(pins->end_port)) |
              (last.first >> 32 ^ AT(pins->service)) |
              (WV_PIN_LIVE(pin_state) ^ 1) |
              LESS(all(WV_PIN_SPAN(pins->table.ages)),
                   WV_PIN_EPOCH(pins->table.ages - pin_state));
    AT(pins->status) = last.second;
    AT(pins->other.low) = other.low;
    AT(pins->other.high) = other.high;
    AT(pins->other_port) = side ? ports >> 16 : ports & 0xffff;
    return set_of(EQUAL(differs, 0), first);
}

/* Returns the packets of `set` whose end has a pin. */
TARGET static uint64_t
find_pins(const struct state *state, struct pins *pins, uint64_t set,
          uint32_t side)
{
    uint64_t tagged = 0, overflowing = 0, found = 0;

    EACH_VECTOR(set)
    {
        overflowing |= match_tags(state, pins, first);
        tagged |= set & set_of(~EQUAL(AT(pins->at), 0), first);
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
    return AT(state->transport) >> 48 & is_in(state->tcp, first);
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
                    (has_any(flags, WV_ACK) & WV_SEEN_ACK);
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
    const struct wv_pin_control *control = &pins->table.control;
    const uint32_t *words = state->worker->device->pins;
    vector has_pin = is_in(pinned, first), at = AT(pins->at) & has_pin;
    vector pin_state = AT(pins->status) >> 32;
    vector is_old =
        has_pin & ~EQUAL(WV_PIN_EPOCH(pins->table.ages - pin_state), 0);
    uint64_t masked = set_of(is_old, first) & state->has_clock;

    state->active &= ~set_of(
        has_pin &
            (EQUAL(at, closing) | has_any(AT(pins->status), WV_SEEN_PASSING) |
             ~EQUAL(load_words(words, at + WV_PIN_AT_STATE), pin_state)),
        first);
    state->with_old_pin |= set_of(is_old, first);
    AT(state->network.low) &= ~has_pin;
    AT(state->network.high) &= ~has_pin;
    AT(state->host.low) =
        choose(has_pin, AT(pins->other.low), AT(state->host.low));
    AT(state->host.high) =
        choose(has_pin, AT(pins->other.high), AT(state->host.high));
    AT(state->port) = choose(has_pin, AT(pins->other_port), AT(state->port));
    if (masked)
        AT(state->clock_mask) =
            load_words(words, (control->clock_masks +
                               (at - control->entries) / WV_PIN_WORDS) &
                                  is_in(masked, first));
}

/* The packets whose kind of flow is being learned, by wv_pin_kind(). */
SIMD uint64_t
to_learn(const struct state *state, uint32_t mode, size_t first)
{
    vector kind = choose(EQUAL(AT(state->ports) & 0xffff, WV_PIN_DNS_PORT),
                         all(WV_PIN_KIND_DNS), all(WV_PIN_KIND_UDP));

    kind = choose(is_in(state->tcp, first), all(WV_PIN_KIND_TCP), kind);
    return set_of(-(all(mode) >> kind & 1), first);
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
    EACH_VECTOR(pinned)
    follow_pins(state, pins, pinned, first, closing);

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
