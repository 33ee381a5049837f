/* SPDX-License-Identifier: Apache-2.0
 *
 * Confines itself as the DPDK programs do. A thread that was made before then
 * prints each call that still works, and waits for the input to end. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../../firmware/dpdk/confine.h"

#define TRY(name, call)                                                       \
    do {                                                                      \
        errno = 0;                                                            \
        (void)(call);                                                         \
        if (errno != EPERM)                                                   \
            printf("%s ", name);                                              \
    } while (0)

static pthread_barrier_t confined;

static void *
try_calls(void *unused)
{
    const int private = MAP_PRIVATE | MAP_ANONYMOUS;
    char *const nothing[] = {"none", NULL};
    int waiting;

    pthread_barrier_wait(&confined);
    TRY("memory", mmap(NULL, 1, PROT_READ | PROT_WRITE, private, -1, 0));
    TRY("code", mmap(NULL, 1, PROT_READ | PROT_EXEC, private, -1, 0));
    TRY("code", mprotect(NULL, 0, PROT_EXEC));
    TRY("file", open("/dev/null", O_RDONLY));
    TRY("socket", socket(AF_UNIX, SOCK_DGRAM, 0));
    TRY("program", execv("", nothing));
    TRY("process", syscall(SYS_clone3, NULL, 0));
    TRY("signal", kill(getpid(), 0));
    TRY("ioctl", ioctl(0, FIONREAD, &waiting));
    puts("");
    fflush(stdout);
    getchar();
    return unused;
}

int
main(void)
{
    pthread_t thread;

    pthread_barrier_init(&confined, NULL, 2);
    if (pthread_create(&thread, NULL, try_calls, NULL) || !wv_confine())
        return 1;
    pthread_barrier_wait(&confined);
    return pthread_join(thread, NULL);
}
