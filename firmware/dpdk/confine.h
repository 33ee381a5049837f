/* SPDX-License-Identifier: Apache-2.0
 *
 * Limits what a hostile packet can reach if it takes the program over. */
#ifndef WV_CONFINE_H
#define WV_CONFINE_H

#include <stdbool.h>

/* For every thread, and for good: gives up root and all capabilities, and
 * leaves only the system calls that use what is already open. The program can
 * then open no file or socket, start no thread or process, and map no code.
 * It says why it fails, on standard error. */
bool wv_confine(void);

/* Code that loads a library on first use defines this, to load it in time. */
void wv_load_libraries(void) __attribute__((weak));

#endif
