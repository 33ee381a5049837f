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

/* The fields to write, in the wire's byte order, and pointers to them. */
struct edits {
    union spilled own_at, port_at, checksum_at, own[2], port, checksum;
};

/* Sends the writes for packets outside `set` to a scratch area, so that the
 * loops over the lanes need no branch. */
SIMD void
aim(union spilled *to, vector pointers, uint64_t set, size_t first,
    uint8_t *scratch)
{
    spill(to, choose(is_in(set, first), pointers, all((uintptr_t)scratch)));
}

SIMD void
make_edits(struct state *state, struct edits *edits, size_t first,
           struct changes masked, uint32_t inbound, uint8_t *scratch)
{
    vector ipv6 = is_in(state->ipv6, first), tcp = is_in(state->tcp, first);
    vector transport = AT(state->ip) + ip_header_size(ipv6);
    struct wide row = WIDE_AT(state->own);
    struct wide old = address_in(row, ipv6),
                address = new_address(state, first);
    vector change = sum_of_words(~old.low) + sum_of_words(~old.high) +
                    sum_of_words(address.low) + sum_of_words(address.high);
    /* IPv4's checksum lies in the row, just before the source address. */
    vector ip_checksum = (inbound ? row.high : row.low >> 32) & 0xffff;
    vector flipped =
        (ip_checksum ^ checksum_after(ip_checksum, change + masked.ip)) &
        ~ipv6;
    vector before =
        choose(tcp, AT(state->transport) >> 16, AT(state->transport)) & 0xffff;
    vector after = checksum_after(
        before, change + masked.transport + (AT(state->ports) >> 16 ^ 0xffff) +
                    AT(state->port));

    /* wv_checksum_to_send(). */
    after = (after | (~tcp & EQUAL(after, 0))) & (tcp | ~EQUAL(before, 0));
    spill(&edits->own[0], swap_bytes(row.high ^ old.high ^ address.high ^
                                     (inbound ? flipped : all(0))));
    spill(&edits->own[1], swap_bytes(row.low ^ old.low ^ address.low ^
                                     (inbound ? all(0) : flipped << 32)));
    spill(&edits->port, swap_bytes(AT(state->port) << 48));
    spill(&edits->checksum, swap_bytes(after << 48));
    aim(&edits->own_at, AT(state->ip) + address_row_at(ipv6, inbound),
        state->active, first, scratch);
    aim(&edits->port_at, transport + 2 * (uint64_t)inbound, state->active,
        first, scratch);
    aim(&edits->checksum_at,
        transport + choose(tcp, all(WV_TCP_CHECKSUM), all(WV_UDP_CHECKSUM)),
        state->active, first, scratch);
}

#define WRITE(bits, pointer, number)                                          \
    (((struct wv_wire##bits *)(pointer))->value = (uint##bits##_t)(number))

SIMD void
commit(struct state *state, size_t first, uint32_t inbound)
{
    uint64_t unlinked = state->active & state->unlinked;
    int unlinks = (unlinked >> first & ((1u << LANES) - 1)) != 0;
    struct changes masked = {{0}, {0}};
    struct edits edits;
    uint8_t scratch[16];

    if (unlinks)
        masked = mask_fields(state, unlinked, first, inbound);
    make_edits(state, &edits, first, masked, inbound, scratch);
#pragma GCC unroll 8
    for (size_t i = 0; i < LANES; i++) {
        const char *own = edits.own_at.pointers[i];

        WRITE(64, own, edits.own[0].numbers[i]);
        WRITE(64, own + 8, edits.own[1].numbers[i]);
        WRITE(16, edits.port_at.pointers[i], edits.port.numbers[i]);
        WRITE(16, edits.checksum_at.pointers[i], edits.checksum.numbers[i]);
    }
    if (unlinks) {
        union spilled start_at, start, clock_at, clock;

        aim(&start_at, AT(state->ip), unlinked, first, scratch);
        aim(&clock_at,
            AT(state->ip) + ip_header_size(is_in(state->ipv6, first)) +
                WV_TCP_SIZE + 4 + 4 * (uint64_t)inbound,
            unlinked & state->has_clock, first, scratch);
        spill(&start, swap_bytes(AT(state->ip_start)));
        spill(&clock, swap_bytes(AT(state->clock) << 32));
#pragma GCC unroll 8
        for (size_t i = 0; i < LANES; i++) {
            WRITE(64, start_at.pointers[i], start.numbers[i]);
            WRITE(32, clock_at.pointers[i], clock.numbers[i]);
        }
    }
}

#endif
