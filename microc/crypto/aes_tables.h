/* SPDX-License-Identifier: Apache-2.0
 *
 * Where AES's four T-tables live. The first WV_LMEM_TABLES are in Local Memory
 * and the next WV_CLS_TABLES in Cluster Local Scratch. Each table is the one
 * before it rotated by a byte, so one that is stored nowhere is read that way.
 */
#ifndef WV_AES_TABLES_H
#define WV_AES_TABLES_H

#include "crypto/bits.h"
#include "wv_aes_words.h"

#ifndef WV_LMEM_TABLES
#define WV_LMEM_TABLES 4
#define WV_CLS_TABLES 0
#endif

#define WV_STORED_TABLES (WV_LMEM_TABLES + WV_CLS_TABLES)
#if WV_STORED_TABLES < 1 || WV_STORED_TABLES > 4
#error "Local Memory and CLS must hold one to four T-tables between them."
#endif

#if WV_LMEM_TABLES > 0
WV_PER_ENGINE const uint32_t wv_aes_table0[256] = WV_AES_T0_WORDS;
#else
WV_PER_ISLAND const uint32_t wv_aes_table0[256] = WV_AES_T0_WORDS;
#endif

#if WV_LMEM_TABLES > 1
WV_PER_ENGINE const uint32_t wv_aes_table1[256] = WV_AES_T1_WORDS;
#elif WV_STORED_TABLES > 1
WV_PER_ISLAND const uint32_t wv_aes_table1[256] = WV_AES_T1_WORDS;
#endif

#if WV_LMEM_TABLES > 2
WV_PER_ENGINE const uint32_t wv_aes_table2[256] = WV_AES_T2_WORDS;
#elif WV_STORED_TABLES > 2
WV_PER_ISLAND const uint32_t wv_aes_table2[256] = WV_AES_T2_WORDS;
#endif

#if WV_LMEM_TABLES > 3
WV_PER_ENGINE const uint32_t wv_aes_table3[256] = WV_AES_T3_WORDS;
#elif WV_STORED_TABLES > 3
WV_PER_ISLAND const uint32_t wv_aes_table3[256] = WV_AES_T3_WORDS;
#endif

WV_INLINE uint32_t
wv_aes_t0(uint32_t byte)
{
    return wv_aes_table0[byte];
}

WV_INLINE uint32_t
wv_aes_t1(uint32_t byte)
{
#if WV_STORED_TABLES > 1
    return wv_aes_table1[byte];
#else
    return wv_rotate_left(wv_aes_t0(byte), 8);
#endif
}

WV_INLINE uint32_t
wv_aes_t2(uint32_t byte)
{
#if WV_STORED_TABLES > 2
    return wv_aes_table2[byte];
#else
    return wv_rotate_left(wv_aes_t0(byte), 16);
#endif
}

WV_INLINE uint32_t
wv_aes_t3(uint32_t byte)
{
#if WV_STORED_TABLES > 3
    return wv_aes_table3[byte];
#else
    return wv_rotate_left(wv_aes_t1(byte), 16);
#endif
}

#endif
