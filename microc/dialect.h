/* SPDX-License-Identifier: Apache-2.0
 *
 * The words that differ between Micro-C and a host's C. Everything under
 * microc/ is C89 with long long, and is written in these.
 *
 * A microengine has no generic pointer. Every pointer here is WV_LMEM, into
 * Local Memory; slower memory is named by a word offset and read by a call. */
#ifndef WV_DIALECT_H
#define WV_DIALECT_H

#include <stdint.h>

/* A place in a packet. As wide as an address, so a sum folds into an access.
 */
typedef unsigned long wv_offset;

#ifdef __NFP_LANG_MICROC

#define WV_INLINE static __forceinline
#define WV_OUTLINE static __noinline
#define WV_LMEM __declspec(local_mem)
#define WV_LMEM_TABLE static __declspec(local_mem shared) const
#define WV_UNLIKELY(condition) (condition)

#else

#define WV_INLINE static __inline__ __attribute__((always_inline, unused))
#define WV_OUTLINE static __attribute__((noinline, unused))
#define WV_LMEM
#define WV_LMEM_TABLE static __attribute__((unused)) const
#define WV_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#endif

#define WV_LIKELY(condition) (!WV_UNLIKELY(!(condition)))

#endif
