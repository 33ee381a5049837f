/* SPDX-License-Identifier: Apache-2.0
 *
 * Fragments of ESP wait in the pending queue. The one that completes a packet
 * becomes that packet, and so keeps its place in the burst. Since its own
 * buffer may be too small, it borrows one until the burst's last step. */
#ifndef WV_ESP_REASSEMBLY_H
#define WV_ESP_REASSEMBLY_H

#include "native.h"

/* The tasks of one burst that have borrowed a buffer. */
struct wv_esp_reassembled {
    uint64_t tasks;
    struct {
        struct wv_packet as_it_came;
        uint32_t longest; /* Of its fragments, from the IP header on. */
    } of_task[WV_BURST_SIZE];
};

/* For any inbound fragment whose selectors have been read. Returns 0 if the
 * task is to go on, as a whole packet or as a fragment that is not ESP's; or
 * WV_QUEUED; or the reason to drop it. */
uint32_t wv_esp_reassemble(struct wv_esp *esp, struct wv_burst *burst,
                           struct wv_esp_reassembled *reassembled,
                           struct wv_esp_task *task);

/* Moves each back into its own buffer, once it has its verdict. */
void wv_esp_end_reassembly(struct wv_esp *esp, struct wv_burst *burst,
                           struct wv_esp_reassembled *reassembled);

#endif
