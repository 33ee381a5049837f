/* SPDX-License-Identifier: Apache-2.0
 *
 * Patches the checksums in vectors, as net/checksum.h does, and writes the
 * packets. No packet changes before this step. */
#ifndef WV_VECTOR_COMMIT_H
#define WV_VECTOR_COMMIT_H

#include "unlink.h"

SIMD vector
sum_of_words(vector values)
{
    return (values >> 32) + LOW_WORD(values);
}

/* wv_checksum_after(), for a change of up to 36 bits. */
SIMD vector
checksum_after(vector checksum, vector change)
{
    vector sum = change + (checksum ^ 0xffff);

    for (size_t i = 0; i < 3; i++)
        sum = (sum >> 16) + (sum & 0xffff);
    return sum ^ 0xffff;
}

/* Pointers into the packets. */
struct places {
    wv_lane_field own, transport, checksum;
};

/* Puts the new address and IPv4's checksum in `own`, and makes `transport` the
 * new checksum. `masked` is NULL if no packet is unlinked. */
SIMD void
make_edits(struct state *state, struct places *places, size_t first,
           const struct changes *masked, uint32_t inbound)
{
    condition ipv6 = is_in(state->ipv6, first), tcp = is_in(state->tcp, first);
    vector transport = AT(state->ip) + ip_header_size(ipv6);
    struct wide row = WIDE_AT(state->own);
    struct wide old = address_in(row, ipv6),
                address = new_address(state, first);
    vector change = sum_of_words(~old.low) + sum_of_words(~old.high) +
                    sum_of_words(address.low) + sum_of_words(address.high);
    /* IPv4's checksum lies in the row, just before the source address. */
    vector ip_checksum = (inbound ? row.high : row.low >> 32) & 0xffff;
    vector flipped = only(
        ~ipv6, ip_checksum ^
                   checksum_after(ip_checksum,
                                  masked ? change + AT(masked->ip) : change));
    vector before =
        choose(tcp, AT(state->transport) >> 16, AT(state->transport)) & 0xffff;
    vector after = checksum_after(
        before, (masked ? change + AT(masked->transport) : change) +
                    (AT(state->ports) >> 16 ^ 0xffff) + AT(state->port));

    /* wv_checksum_to_send(). */
    after = choose(~tcp & EQUAL(after, 0), all(0xffff), after);
    AT(state->transport) = only(tcp | has_any(before, 0xffff), after);
    AT(state->own.high) =
        row.high ^ old.high ^ address.high ^ (inbound ? flipped : all(0));
    AT(state->own.low) =
        row.low ^ old.low ^ address.low ^ (inbound ? all(0) : flipped << 32);
    AT(places->own) = AT(state->ip) + address_row_at(ipv6, inbound);
    AT(places->transport) = transport;
    AT(places->checksum) =
        transport + choose(tcp, all(WV_TCP_CHECKSUM), all(WV_UDP_CHECKSUM));
}

#define WRITE(bits, pointer, number)                                          \
    (((struct wv_wire##bits *)(pointer))->value =                             \
         __builtin_bswap##bits((uint##bits##_t)(number)))

SIMD void
commit(struct state *state, uint32_t inbound)
{
    uint64_t active = state->active, unlinked = active & state->unlinked;
    struct changes masked;
    struct places places;

    if (unlinked)
        mask_all(state, &masked, unlinked, inbound);
    EACH_VECTOR(active)
    make_edits(state, &places, first, unlinked ? &masked : NULL, inbound);
    EACH_LANE(active)
    {
        uintptr_t own = places.own[lane];

        WRITE(64, own, state->own.high[lane]);
        WRITE(64, own + 8, state->own.low[lane]);
        WRITE(16, places.transport[lane] + 2 * inbound, state->port[lane]);
        WRITE(16, places.checksum[lane], state->transport[lane]);
    }
    EACH_LANE(unlinked)
    WRITE(64, state->ip[lane], state->ip_start[lane]);
    EACH_LANE(unlinked & state->has_clock)
    WRITE(32, places.transport[lane] + WV_TCP_SIZE + 4 + 4 * inbound,
          state->clock[lane]);
}

#endif
