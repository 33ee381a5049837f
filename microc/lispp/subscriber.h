/* SPDX-License-Identifier: Apache-2.0
 *
 * Which packets show that a subscriber is active, and in which of its pool's
 * cells. docs/operating/operations.md has the estimator that reads them. */
#ifndef WV_LISPP_SUBSCRIBER_H
#define WV_LISPP_SUBSCRIBER_H

#include "dialect.h"
#include "wv_registers.h"

/* The offset of a struct wv_pool_counting from its pool's record. */
#define WV_POOL_AT_COUNTING (WV_POOL_WORDS + WV_POOL_TAIL_WORDS)

/* For a packet that LISPP has planned. */
WV_INLINE uint32_t
wv_hides_sender(uint32_t inbound, uint32_t reason)
{
    return !inbound && WV_IS_TRANSLATED(reason) &&
           reason != WV_REASON_ERROR_SOURCE;
}

/* Subscribers are numbered in runs, which one multiplication would spread too
 * evenly for the estimator. The constants are 2^32 times the fractions of the
 * golden ratio and of the square root of 3. */
#define WV_SUBSCRIBER_MULTIPLIER_1 0x9e3779b9
#define WV_SUBSCRIBER_MULTIPLIER_2 0xbb67ae85

WV_INLINE uint32_t
wv_subscriber_hash(uint32_t number)
{
    number *= WV_SUBSCRIBER_MULTIPLIER_1;
    number ^= number >> 15;
    return number * WV_SUBSCRIBER_MULTIPLIER_2;
}

/* Returns a subscriber's cell in its pool's ledger. `word` points into its
 * address; that and the rest are as struct wv_pool_counting says. The bits
 * above a subscriber's number are the same for the whole pool, so the hash may
 * take them too. */
WV_INLINE uint32_t
wv_subscriber_cell(WV_LMEM const uint32_t *word, uint32_t shift, uint32_t mask,
                   uint32_t hashed_words)
{
    uint32_t number = *word >> shift;

    if (WV_LIKELY(!hashed_words))
        return number & mask;
    while (WV_UNLIKELY(--hashed_words))
        number = wv_subscriber_hash(number) ^ *++word;
    return wv_subscriber_hash(number) >> (32 - WV_CELL_BITS);
}

#endif
