/* SPDX-License-Identifier: Apache-2.0
 *
 * Hidden endpoints are random, so a branch on a number's length would often be
 * mispredicted. Each number is copied whole from a table instead, and what
 * follows overwrites the excess. */
#include "audit_text.h"

#include <arpa/inet.h>
#include <pthread.h>
#include <stdio.h>

#define GROUPS 8

struct spelling {
    char text[7];
    uint8_t length;
};

static struct spelling decimal[UINT16_MAX + 1], hex[UINT16_MAX + 1];

static void
fill_tables(void)
{
    for (unsigned n = 0; n <= UINT16_MAX; n++) {
        decimal[n].length = (uint8_t)sprintf(decimal[n].text, "%u", n);
        hex[n].length = (uint8_t)sprintf(hex[n].text, "%x", n);
    }
}

WV_INLINE char *
put_number(char *text, struct spelling number)
{
    memcpy(text, &number, sizeof(number));
    return text + number.length;
}

WV_INLINE char *
put_ipv4(char *text, uint32_t address)
{
#pragma GCC unroll 4
    for (int shift = 24; shift >= 0; shift -= 8) {
        text = put_number(text, decimal[address >> shift & 0xff]);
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
            text = put_number(text, hex[groups[i]]);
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
        text = put_number(text, decimal[endpoint->word[WV_ENDPOINT_PORT]]);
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
    text = put_number(text, decimal[second / unit]);
    /* The 1 of 10,000 keeps the leading zeros of the next four digits. */
    while ((unit /= 10000))
        text =
            mempcpy(text, decimal[10000 + second / unit % 10000].text + 1, 4);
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
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    char *next = text;

    pthread_once(&once, fill_tables);
    for (size_t row = first; row < end; row++)
        next = put_row(next, columns, row);
    return (size_t)(next - text);
}
