/* SPDX-License-Identifier: Apache-2.0
 *
 * microc/ behind a call that BMv2's C++ can make. */
#ifndef WV_TEST_MODULE_H
#define WV_TEST_MODULE_H

#include <stdint.h>

/* Maps the software device whose registers the test has written. */
void *wv_module_attach(int descriptor);

/* Edits the frame in place. Returns 0 to drop it. */
int wv_module_lispp(void *device, uint8_t *frame, uint32_t size,
                    uint32_t inbound, uint32_t ethertype, uint32_t network);

#endif
