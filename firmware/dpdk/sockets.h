/* SPDX-License-Identifier: Apache-2.0
 *
 * DPDK's drivers for kernel interfaces have no receive interrupts, and do not
 * give out their sockets. Finding those lets an idle worker sleep in poll(),
 * which costs no CPU and still wakes for the first packet. */
#ifndef WV_SOCKETS_H
#define WV_SOCKETS_H

/* Returns the AF_XDP socket that was opened since the last call, or -1 unless
 * there is exactly one. The driver opens one as each queue is set up. */
int wv_claim_xdp_socket(void);

/* Returns the first socket that libpcap opened since the last call, or -1. The
 * driver opens a device's receiving interfaces before its sending ones. */
int wv_claim_pcap_socket(void);

#endif
