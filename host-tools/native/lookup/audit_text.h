/* SPDX-License-Identifier: Apache-2.0
 *
 * Spells an array's requests for the audit log, as common/endpoint.py does one
 * at a time. */
#ifndef WV_AUDIT_TEXT_H
#define WV_AUDIT_TEXT_H

#include "columns.h"

enum wv_audit_room { WV_AUDIT_ROW_BYTES = 128 };

/* Writes a JSON list and a comma for each row from `first` to before `end`:
 * its endpoint, and then its remote end and Unix second if those are arrays.
 * `text` must have WV_AUDIT_ROW_BYTES for each. Returns how many bytes it
 * wrote. */
WV_EXPORT size_t wv_audit_text(char *text, const struct wv_columns *columns,
                               size_t first, size_t end);

#endif
