/* SPDX-License-Identifier: Apache-2.0
 *
 * Hidden endpoints are random, so a branch on a number's length would often be
 * mispredicted, and a table of their digits would miss the cache. Each number
 * is written as one word instead, and what follows overwrites the excess. */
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

WV_INLINE char *
put_ipv4(char *text, uint32_t address)
{
#pragma GCC unroll 4
    for (int shift = 24; shift >= 0; shift -= 8) {
        text = put_number(text, address >> shift & 0xff, 1);
        *text++ = '.';
    }
    return text - 1;
}

/* Four hexadecimal digits at once. */
WV_INLINE char *
put_group(char *text, uint32_t group)
{
    const uint32_t each = 0x01010101;
    uint32_t zeros = (uint32_t)__builtin_clz(group | 1) / 4 - 4;
    uint32_t bytes = group >> 8 | (group & 0xff) << 16;
    uint32_t digits = (bytes >> 4 | bytes << 8) & 15 * each;

    digits += '0' * each + ((digits + 6 * each) >> 4 & each) * ('a' - '9' - 1);
    digits = htole32(digits >> 8 * zeros);
    memcpy(text, &digits, sizeof(digits));
    return text + 4 - zeros;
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
    uint32_t groups[GROUPS], zeros = 0, first = GROUPS, length = 1;

    if (!(word[2] | word[3]))
        return put_low_ipv6(text, word);
#pragma GCC unroll 8
    for (unsigned i = 0; i < GROUPS; i++) {
        groups[i] = word[3 - i / 2] >> (i % 2 ? 0 : 16) & 0xffff;
        zeros |= (uint32_t)!groups[i] << i;
    }
    for (; (zeros &= zeros >> 1); length++)
        first = (uint32_t)__builtin_ctz(zeros);
    if (!first)
        *text++ = ':';
#pragma GCC unroll 8
    for (unsigned i = 0; i < GROUPS; i++) {
        if (i - first >= length)
            text = put_group(text, groups[i]);
        else if (i != first)
            continue;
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

static char *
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

size_t
wv_audit_text(char *text, const struct wv_columns *columns, size_t first,
              size_t end)
{
    char *next = text;

    for (size_t row = first; row < end; row++)
        next = put_row(next, columns, row);
    return (size_t)(next - text);
}
