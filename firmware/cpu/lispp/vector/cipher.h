/* SPDX-License-Identifier: Apache-2.0
 *
 * The cycle walks of lispp/mapping.h and lispp/site.h. Vectors cut the values
 * into halves and judge the results, and the engine runs the rounds. */
#ifndef WV_VECTOR_CIPHER_H
#define WV_VECTOR_CIPHER_H

#include "allowed.h"

/* What a walk permutes. */
enum part { ADDRESS = 1, PORT = 2, ENDPOINT = ADDRESS | PORT };

SIMD vector
right_bits(vector params)
{
    return (WV_PARAMS_BITS(params) + WV_PARAMS_FF1(params)) >> 1;
}

/* wv_halves_in_cipher_order(), for one half. Only per-flow may be FF3-1. */
SIMD vector
in_cipher_order(vector half, vector bits, vector params, enum part part)
{
    return part == ENDPOINT
               ? choose(has_any(params, 1u << WV_PARAMS_FF1_SHIFT), half,
                        reverse(half, bits))
               : half;
}

SIMD void
cut(struct state *state, size_t first, enum part part)
{
    struct wv_lanes *lanes = &state->lanes;
    struct wide value = WIDE_AT(state->host);
    vector params =
        part == ENDPOINT ? AT(state->flow) : AT(lanes->permutation);
    vector right = right_bits(params), left = WV_PARAMS_BITS(params) - right;

    if (part == PORT)
        value = (struct wide){AT(state->port), {0}};
    if (part == ENDPOINT)
        value = (struct wide){value.low << 16 | AT(state->port),
                              value.high << 16 | value.low >> 48};
    AT(lanes->permutation) = params | state->inbound
                                          << WV_PARAMS_DECRYPT_SHIFT;
    AT(lanes->masks[0]) = ~SHIFT_LEFT(all(~0ull), left);
    AT(lanes->masks[1]) = ~SHIFT_LEFT(all(~0ull), right);
    AT(lanes->halves[0]) =
        in_cipher_order(shift_wide(value, right), left, params, part);
    AT(lanes->halves[1]) =
        in_cipher_order(value.low & AT(lanes->masks[1]), right, params, part);
}

/* Joins the halves of the `walking` packets into their new host bits and port.
 */
SIMD void
join(struct state *state, wv_lane_field kept_word, uint64_t walking,
     size_t first, enum part part)
{
    const struct wv_lanes *lanes = &state->lanes;
    condition taken = is_in(walking, first);
    vector params = AT(lanes->permutation), right = right_bits(params);
    vector left = in_cipher_order(
        AT(lanes->halves[0]), WV_PARAMS_BITS(params) - right, params, part);
    struct wide value = {
        SHIFT_LEFT(left, right) |
            in_cipher_order(AT(lanes->halves[1]), right, params, part),
        SHIFT_RIGHT(left, 64 - right)};

    if (part & PORT) {
        AT(state->port) = choose(taken, value.low & 0xffff, AT(state->port));
        AT(kept_word) = kept_word_at(state, first, value.low & 0xffff);
        value = (struct wide){value.low >> 16 | value.high << 48,
                              value.high >> 16};
    }
    if (part & ADDRESS) {
        AT(state->host.low) = choose(taken, value.low, AT(state->host.low));
        AT(state->host.high) = choose(taken, value.high, AT(state->host.high));
    }
}

/* Takes the results of the `walking` packets. Returns those that must be
 * permuted again. One that may be an exempt service is left to Micro-C. */
SIMD uint64_t
settle(struct state *state, uint64_t walking, enum part part)
{
    struct exempt exempt = {0};
    wv_lane_field kept_word;
    uint64_t again = 0;

    EACH_VECTOR(walking)
    join(state, kept_word, walking, first, part);
    if (part & PORT)
        look_up(state->worker->slots, kept_word, walking);
    /* A small pool is a part of FFX's domain. */
    EACH_VECTOR(part == ADDRESS ? walking : 0)
    again |= set_of(is_set(AT(state->host.low) &
                           pool_rows(state, first, WV_PREFIX_AT_MASK).first),
                    first);
    if (part & ADDRESS)
        exempt = find_exempt(state, walking & ~again);
    EACH_VECTOR(walking)
    {
        if (part & PORT)
            again |= set_of(is_kept(state, first, AT(kept_word)), first);
        if (part & ADDRESS)
            again |= set_of(is_reserved(state, first), first);
    }
    state->active &= ~(exempt.some & ~again);
    return (again | exempt.all) & walking;
}

SIMD void
walk(struct state *state, uint64_t walking, enum part part)
{
    EACH_VECTOR(walking)
    cut(state, first, part);
    while (walking) {
        wv_lanes_permute(state->worker->slots, &state->lanes, walking);
        walking = settle(state, walking, part);
    }
}

/* `sites` has the offset of each packet's struct wv_sites. */
SIMD void
walk_by_site(struct state *state, const wv_lane_field sites, uint64_t set,
             enum part part)
{
    struct wv_lanes *lanes = &state->lanes;
    size_t at = part == PORT ? WV_SITES_AT_PORT : WV_SITES_AT_ADDRESS;

    EACH_VECTOR(set)
    {
        AT(lanes->permutation) =
            rows_of(state->worker->bank + at, sites + first).first;
        AT(lanes->tweaks[2]) = AT(state->host.low);
        AT(lanes->tweaks[3]) = AT(state->host.high);
    }
    walk(state, set, part);
}

/* Only a pool with named sites needs wv_site_find() itself. */
SIMD void
find_sites(struct state *state, const wv_lane_field sites, uint64_t set,
           size_t first)
{
    const uint32_t *bank = state->worker->bank;
    struct wide remote = remote_address(state, first);
    struct rows mask = rows_of(bank + WV_SITES_AT_MASK, sites + first);
    vector named = rows_of(bank + WV_SITES_AT_NAMED, sites + first).first;

    AT(state->lanes.tweaks[0]) = remote.low & mask.first;
    AT(state->lanes.tweaks[1]) = remote.high & mask.second;
    EACH_LANE(set & set_of(has_any(named, 0xffffffff), first))
    {
        struct wv_job job = {0};

        wv_set_pair(job.remote.word, remote.low[lane - first]);
        wv_set_pair(job.remote.word + 2, remote.high[lane - first]);
        wv_site_find(state->worker, &job, (uint32_t)sites[lane]);
        state->lanes.tweaks[0][lane] = wv_pair(job.tweak);
        state->lanes.tweaks[1][lane] = wv_pair(job.tweak + 2);
    }
}

/* Gives a set of packets their new host bits and port. */
TARGET static void
encipher(struct state *state, uint64_t set)
{
    wv_lane_field sites;

    walk(state, set & ~state->by_site, ENDPOINT);
    set &= state->by_site;
    if (!set)
        return;
    EACH_VECTOR(set)
    AT(sites) = only(is_in(set, first),
                     pool_tail(state, first, WV_POOL_TAIL_AT_SITES));
    EACH_VECTOR(set)
    find_sites(state, sites, set, first);
    if (!state->inbound)
        walk_by_site(state, sites, set, PORT);
    walk_by_site(state, sites, set, ADDRESS);
    if (state->inbound)
        walk_by_site(state, sites, set & state->active, PORT);
}

#endif
