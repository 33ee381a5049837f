/* SPDX-License-Identifier: Apache-2.0
 *
 * Hidden endpoints are random, so a branch on a number's length would often be
 * mispredicted. Each number is stored whole instead, and what follows
 * overwrites the excess. */
#include "audit_text.h"

#include <arpa/inet.h>

#define GROUPS 8
#define EACH_BYTE 0x0101010101010101u

/* `characters` has `count` of them, the last in the lowest byte. */
WV_INLINE char *
put_characters(char *text, uint64_t characters, unsigned count)
{
    characters = htobe64(characters << (64 - 8 * count));
    memcpy(text, &characters, sizeof(characters));
    return text + count;
}

/* `digits` has one in each byte. Zero itself keeps one digit. */
WV_INLINE unsigned
significant(uint64_t digits)
{
    return 8 - (unsigned)__builtin_clzll(digits | 1) / 8;
}

/* The four digits of a number below 10,000, one in each byte. */
WV_INLINE uint64_t
decimal_digits(uint32_t number)
{
    uint32_t hundreds = number / 100, rest = number % 100;

    return (hundreds + hundreds / 10 * (256 - 10)) << 16 |
           (rest + rest / 10 * (256 - 10));
}

WV_INLINE char *
put_digits(char *text, uint64_t digits)
{
    return put_characters(text, digits + '0' * EACH_BYTE, significant(digits));
}

/* For a number below 100,000,000. */
WV_INLINE uint64_t
eight_digits(uint32_t number)
{
    return decimal_digits(number / 10000) << 32 |
           decimal_digits(number % 10000);
}

WV_INLINE char *
put_hex(char *text, uint32_t group)
{
    uint32_t digits = (group | group << 8) & 0x00ff00ff, letters;

    digits = (digits | digits << 4) & 0x0f0f0f0f;
    letters = (digits + 0x06060606) >> 4 & 0x01010101;
    return put_characters(text,
                          digits + 0x30303030 + letters * ('a' - '9' - 1),
                          significant(digits));
}

WV_INLINE char *
put_ipv4(char *text, uint32_t address)
{
#pragma GCC unroll 4
    for (int shift = 24; shift >= 0; shift -= 8) {
        text = put_digits(text, decimal_digits(address >> shift & 0xff));
        *text++ = '.';
    }
    return text - 1;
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
            text = put_hex(text, groups[i]);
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
        text =
            put_digits(text, eight_digits(endpoint->word[WV_ENDPOINT_PORT]));
    }
    *text++ = '"';
    return text;
}

static char *
put_second(char *text, uint64_t second)
{
    uint64_t low = eight_digits((uint32_t)(second % 100000000));

    if (second < 100000000)
        return put_digits(text, low);
    text = put_digits(text, eight_digits((uint32_t)(second / 100000000)));
    return put_characters(text, low + '0' * EACH_BYTE, 8);
}

WV_PER_CPU static char *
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
