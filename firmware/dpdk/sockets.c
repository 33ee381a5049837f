/* SPDX-License-Identifier: Apache-2.0 */
#include "sockets.h"

#include <stdbool.h>
#include <sys/socket.h>

#include <pcap/pcap.h>

#define MAX_DESCRIPTOR 4096
/* The largest MTU, with its link headers. The ring has a slot of this size for
 * each frame, and as many slots as a NIC's. */
#define PCAP_FRAME_SIZE (16000 + 128)
#define PCAP_RING_BYTES (32 << 20)

static int first_pcap_socket = -1;

static bool
is_xdp_socket(int descriptor)
{
    int domain;
    socklen_t size = sizeof(domain);

    return getsockopt(descriptor, SOL_SOCKET, SO_DOMAIN, &domain, &size) ==
               0 &&
           domain == AF_XDP;
}

int
wv_claim_xdp_socket(void)
{
    static bool claimed[MAX_DESCRIPTOR];
    int found = -1, count = 0;

    for (int descriptor = 0; descriptor < MAX_DESCRIPTOR; descriptor++) {
        if (!claimed[descriptor] && is_xdp_socket(descriptor)) {
            claimed[descriptor] = true;
            found = descriptor;
            count++;
        }
    }
    return count == 1 ? found : -1;
}

int
wv_claim_pcap_socket(void)
{
    int found = first_pcap_socket;

    first_pcap_socket = -1;
    return found;
}

/* The dynamic linker gives DPDK's pcap driver this function in place of
 * libpcap's, whose ring keeps frames back until a timer expires, a millisecond
 * or more later. Immediate mode hands over each as it comes. DPDK 26.07 sets
 * that mode itself; before it, no option does. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) pcap_t *
pcap_open_live(const char *interface, int snaplen, int promiscuous,
               int timeout, char *message)
{
    pcap_t *handle = pcap_create(interface, message);
    int status;

    if (!handle)
        return NULL;
    pcap_set_snaplen(handle,
                     snaplen < PCAP_FRAME_SIZE ? snaplen : PCAP_FRAME_SIZE);
    pcap_set_promisc(handle, promiscuous);
    pcap_set_timeout(handle, timeout);
    pcap_set_immediate_mode(handle, 1);
    pcap_set_buffer_size(handle, PCAP_RING_BYTES);
    status = pcap_activate(handle);
    if (status < 0) {
        snprintf(message, PCAP_ERRBUF_SIZE, "%s (%s)",
                 pcap_statustostr(status), pcap_geterr(handle));
        pcap_close(handle);
        return NULL;
    }
    if (first_pcap_socket < 0)
        first_pcap_socket = pcap_get_selectable_fd(handle);
    return handle;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
