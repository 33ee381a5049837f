/* SPDX-License-Identifier: Apache-2.0
 *
 * Where AES's four T-tables live. */
#ifndef WV_AES_TABLES_H
#define WV_AES_TABLES_H

#include "dialect.h"
#include "wv_aes_words.h"

WV_LMEM_TABLE uint32_t wv_aes_table0[256] = WV_AES_T0_WORDS;
WV_LMEM_TABLE uint32_t wv_aes_table1[256] = WV_AES_T1_WORDS;
WV_LMEM_TABLE uint32_t wv_aes_table2[256] = WV_AES_T2_WORDS;
WV_LMEM_TABLE uint32_t wv_aes_table3[256] = WV_AES_T3_WORDS;

#define wv_aes_t0(byte) wv_aes_table0[byte]
#define wv_aes_t1(byte) wv_aes_table1[byte]
#define wv_aes_t2(byte) wv_aes_table2[byte]
#define wv_aes_t3(byte) wv_aes_table3[byte]

#endif
