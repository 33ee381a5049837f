/* SPDX-License-Identifier: Apache-2.0
 *
 * How the host initialises a software device's memory, and reads and writes
 * it by the symbol names that a card has. */
#ifndef WV_DEVICE_MEMORY_H
#define WV_DEVICE_MEMORY_H

#include "device.h"

struct wv_symbol {
    const char *name;
    size_t offset, size;
    size_t copies, stride;
};

/* Ends with a symbol that has no name. */
WV_EXPORT const struct wv_symbol *wv_device_symbols(void);

WV_EXPORT size_t wv_device_size(void);

/* Makes zeroed memory into a device that has no configuration. */
WV_EXPORT void wv_device_format(struct wv_device *device);

/* Copies by aligned 64-bit words where it can, so that no counter is torn.
 * Workers see the caller's copies in the order that they were made. */
WV_EXPORT void wv_device_copy(void *to, const void *from, size_t size);

/* Copies `count` pieces that lie `stride` bytes apart, to follow each other.
 */
WV_EXPORT void wv_device_gather(void *to, const void *from, size_t size,
                                size_t stride, size_t count);

/* How many of the words are greater than `bound`. */
WV_EXPORT size_t wv_count_above(const uint32_t *words, size_t count,
                                uint32_t bound);

#endif
