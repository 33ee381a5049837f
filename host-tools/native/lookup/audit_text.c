/* SPDX-License-Identifier: Apache-2.0
 *
 * Hidden endpoints are random, so a branch on a number's length would often be
 * mispredicted. Each number is written as one word instead, and what follows
 * overwrites the excess. */
#include "audit_text.h"

#include <arpa/inet.h>
#include <endian.h>

#define GROUPS 8

/* Up to five decimal digits at once, and at least `fewest`. */
WV_INLINE char *
put_number(char *text, uint32_t number, uint32_t fewest)
{
    uint32_t pairs = number / 100 % 100 | number % 100 << 16;
    uint32_t tens = pairs * 103 >> 10 & 0x000f000f;
    uint64_t digits =
        number / 10000 | (uint64_t)(tens | (pairs - 10 * tens) << 8) << 8;
    uint32_t zeros =
        (uint32_t)__builtin_ctzll(digits | 1ull << 8 * (5 - fewest)) / 8;

    digits = htole64((digits | 0x3030303030) >> 8 * zeros);
    memcpy(text, &digits, sizeof(digits));
    return text + 5 - zeros;
}

/* Each octet's digits and a dot, with their count in the last byte. */
static char octets[256][8];

__attribute__((constructor)) static void
spell_octets(void)
{
    for (uint32_t octet = 0; octet < 256; octet++) {
        char *dot = put_number(octets[octet], octet, 1);

        *dot = '.';
        octets[octet][7] = (char)(dot + 1 - octets[octet]);
    }
}

WV_INLINE char *
put_ipv4(char *text, uint32_t address)
{
#pragma GCC unroll 4
    for (int shift = 24; shift >= 0; shift -= 8) {
        const char *octet = octets[address >> shift & 0xff];

        memcpy(text, octet, 4);
        text += octet[7];
    }
    return text - 1;
}

typedef int32_t each_group __attribute__((vector_size(4 * GROUPS)));

/* An IPv6 address's groups in hexadecimal, each with its first digit in its
 * lowest byte. */
struct spelling {
    each_group digits, lengths;
    uint32_t zeros; /* A bit for each group that is 0. */
};

WV_INLINE void
spell_groups(struct spelling *spelling, const uint32_t *word)
{
    const int32_t each = 0x01010101, *w = (const int32_t *)word;
    each_group groups =
        (each_group){w[3], w[3], w[2], w[2], w[1], w[1], w[0], w[0]} >>
            (each_group){16, 0, 16, 0, 16, 0, 16, 0} &
        0xffff;
    each_group bytes = groups >> 8 | (groups & 0xff) << 16;
    each_group digits = (bytes >> 4 | (bytes & 0xf000f) << 8) & 15 * each;
    /* A comparison gives -1 where it holds. */
    each_group left_out =
        -((groups < 0x10) + (groups < 0x100) + (groups < 0x1000));
    each_group zeros =
        (groups == 0) & (each_group){1, 2, 4, 8, 16, 32, 64, 128};

    digits += '0' * each + ((digits + 6 * each) >> 4 & each) * ('a' - '9' - 1);
    *spelling = (struct spelling){digits >> 8 * left_out, 4 - left_out, 0};
#pragma GCC unroll 8
    for (unsigned i = 0; i < GROUPS; i++)
        spelling->zeros |= (uint32_t)zeros[i];
}

/* The C library decides which of these end in an IPv4 address. */
static char *
put_low_ipv6(char *text, const uint32_t *word)
{
    uint32_t packed[] = {0, 0, htonl(word[1]), htonl(word[0])};

    inet_ntop(AF_INET6, packed, text, INET6_ADDRSTRLEN);
    return text + strlen(text);
}

/* RFC 5952, 4.2: "::" replaces the first longest run of two or more zeros. */
WV_INLINE char *
put_ipv6(char *text, const uint32_t *word)
{
    uint32_t first = GROUPS, length = 1;
    struct spelling spelling;

    if (!(word[2] | word[3]))
        return put_low_ipv6(text, word);
    spell_groups(&spelling, word);
    for (uint32_t zeros = spelling.zeros; (zeros &= zeros >> 1); length++)
        first = (uint32_t)__builtin_ctz(zeros);
    if (!first)
        *text++ = ':';
#pragma GCC unroll 8
    for (unsigned i = 0; i < GROUPS; i++) {
        if (i - first >= length) {
            uint32_t digits = htole32((uint32_t)spelling.digits[i]);

            memcpy(text, &digits, sizeof(digits));
            text += spelling.lengths[i];
        } else if (i != first) {
            continue;
        }
        *text++ = ':';
    }
    return text - (first + length != GROUPS);
}

WV_INLINE char *
put_endpoint(char *text, const struct wv_endpoint *endpoint, uint32_t ipv6,
             uint32_t has_port)
{
    *text++ = '"';
    if (ipv6) {
        *text = '[';
        text = put_ipv6(text + has_port, endpoint->word);
        *text = ']';
        text += has_port;
    } else {
        text = put_ipv4(text, endpoint->word[0]);
    }
    if (has_port) {
        *text++ = ':';
        text = put_number(text, endpoint->word[WV_ENDPOINT_PORT], 1);
    }
    *text++ = '"';
    return text;
}

static char *
put_second(char *text, uint64_t second)
{
    uint64_t unit = 1;

    while (unit * 10000 <= second)
        unit *= 10000;
    text = put_number(text, (uint32_t)(second / unit), 1);
    while ((unit /= 10000))
        text = put_number(text, second / unit % 10000, 4);
    return text;
}

WV_INLINE char *
put_row(char *text, const struct wv_columns *columns, size_t row)
{
    struct wv_query query;

    wv_columns_read(&query, columns, row);
    *text++ = '[';
    text = put_endpoint(text, &query.endpoint, query.ipv6,
                        columns->asked.ports != NULL);
    if (columns->remote.addresses) {
        *text++ = ',';
        text = put_endpoint(text, &query.remote, query.ipv6,
                            columns->remote.ports != NULL);
    }
    if (columns->seconds) {
        *text++ = ',';
        text = put_second(text, (uint64_t)columns->seconds[row]);
    }
    return mempcpy(text, "],", 2);
}

WV_PER_CPU size_t
wv_audit_text(char *text, const struct wv_columns *columns, size_t first,
              size_t end)
{
    char *next = text;

    for (size_t row = first; row < end; row++)
        next = put_row(next, columns, row);
    return (size_t)(next - text);
}
