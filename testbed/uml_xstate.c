/* SPDX-License-Identifier: Apache-2.0
 *
 * Preloaded into user-mode-linux. Before Linux 6.13 it saves only as much of a
 * process's XSAVE area as AVX-512 needs. On a CPU with AMX the area is larger,
 * the host refuses to restore a part of it, and the guest panics. This pads
 * the part with zeros, which is right since no guest program may use AMX. */
#include <elf.h>
#include <errno.h>
#include <linux/ptrace.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

long
ptrace(int request, pid_t process, void *address, void *data)
{
    /* Not on the stack, which is a small one of the guest's kernel. */
    static char area[1 << 15];
    struct iovec padded = {area, sizeof(area)};
    long word;

    if (request == PTRACE_SETREGSET && (long)address == NT_X86_XSTATE) {
        const struct iovec *part = data;

        memcpy(area, part->iov_base, part->iov_len);
        data = &padded;
    }
    if (request < PTRACE_PEEKTEXT || request > PTRACE_PEEKUSR)
        return syscall(SYS_ptrace, request, process, address, data);
    errno = 0;
    return syscall(SYS_ptrace, request, process, address, &word) ? -1 : word;
}
