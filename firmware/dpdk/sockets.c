/* SPDX-License-Identifier: Apache-2.0 */
#include "sockets.h"

#include <stdbool.h>
#include <sys/socket.h>

#define MAX_DESCRIPTOR 4096

static bool claimed[MAX_DESCRIPTOR];

static bool
carries_frames(int descriptor)
{
    int domain;
    socklen_t size = sizeof(domain);

    return getsockopt(descriptor, SOL_SOCKET, SO_DOMAIN, &domain, &size) ==
               0 &&
           (domain == AF_XDP || domain == AF_PACKET);
}

void
wv_sockets_claim(int *sockets, unsigned queues)
{
    unsigned found = 0;

    for (int descriptor = 0; descriptor < MAX_DESCRIPTOR; descriptor++) {
        if (claimed[descriptor] || !carries_frames(descriptor))
            continue;
        claimed[descriptor] = true;
        if (found < queues)
            sockets[found] = descriptor;
        found++;
    }
    for (unsigned q = 0; found != queues && q < queues; q++)
        sockets[q] = -1;
}
