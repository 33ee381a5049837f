/* SPDX-License-Identifier: Apache-2.0 */
#include "confine.h"

#include <dirent.h>
#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/sockios.h>
#include <linux/vfio.h>
#include <pwd.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <seccomp.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The package makes this account. Without it, Linux's `nobody` serves. */
#define ACCOUNT "wireveil"
#define NOBODY 65534

static const int allowed_calls[] = {
    /* Frames, reports, and a device's configuration space and interrupts. */
    SCMP_SYS(read), SCMP_SYS(readv), SCMP_SYS(pread64), SCMP_SYS(recvfrom),
    SCMP_SYS(recvmsg), SCMP_SYS(write), SCMP_SYS(writev), SCMP_SYS(pwrite64),
    SCMP_SYS(sendto), SCMP_SYS(sendmsg), SCMP_SYS(getsockopt), SCMP_SYS(lseek),
    SCMP_SYS(getsockname), SCMP_SYS(close),
    /* A peer that connects later, and its memory: memif and vhost-user. */
    SCMP_SYS(accept), SCMP_SYS(accept4), SCMP_SYS(fstat), SCMP_SYS(newfstatat),
    SCMP_SYS(get_mempolicy),
    /* Waiting. */
    SCMP_SYS(poll), SCMP_SYS(ppoll), SCMP_SYS(epoll_create),
    SCMP_SYS(epoll_create1), SCMP_SYS(epoll_ctl), SCMP_SYS(epoll_wait),
    SCMP_SYS(epoll_pwait), SCMP_SYS(futex), SCMP_SYS(sched_yield),
    SCMP_SYS(nanosleep), SCMP_SYS(clock_nanosleep), SCMP_SYS(timerfd_settime),
    SCMP_SYS(restart_syscall),
    /* The C library and OpenSSL. */
    SCMP_SYS(brk), SCMP_SYS(munmap), SCMP_SYS(mremap), SCMP_SYS(madvise),
    SCMP_SYS(clock_gettime), SCMP_SYS(gettimeofday), SCMP_SYS(getrandom),
    SCMP_SYS(getpid), SCMP_SYS(gettid), SCMP_SYS(rt_sigaction),
    SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigreturn),
    /* What a thread that has only just been made does first. */
    SCMP_SYS(rseq), SCMP_SYS(set_robust_list),
    /* The end. */
    SCMP_SYS(exit), SCMP_SYS(exit_group)};

static bool
failed(const char *step, int error)
{
    fprintf(stderr, "cannot %s: %s\n", step, strerror(error));
    return false;
}

/* The C library makes each of these calls on every thread. */
static bool
leave_root(void)
{
    const struct passwd *account = getpwnam(ACCOUNT);
    uid_t user = account ? account->pw_uid : NOBODY;
    gid_t group = account ? account->pw_gid : NOBODY;

    if (setgid(group) == 0 && setgroups(0, NULL) == 0 && setuid(user) == 0)
        return true;
    /* The root of a user namespace may be its only user. */
    return errno == EINVAL ||
           failed("leave root, which takes CAP_SETUID and CAP_SETGID", errno);
}

static struct __user_cap_header_struct this_thread = {
    .version = _LINUX_CAPABILITY_VERSION_3};
static sem_t dropped;

static bool
has_capabilities(void)
{
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

    return syscall(SYS_capget, &this_thread, sets) != 0 || sets[0].permitted ||
           sets[1].permitted;
}

static void
drop_own_capabilities(int number)
{
    static const struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3];

    (void)number;
    /* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): it is safe. */
    if (syscall(SYS_capset, &this_thread, none) != 0)
        abort();
    sem_post(&dropped);
}

/* For a program that had capabilities without being root. A thread can drop
 * only its own, and some threads are DPDK's, so each is sent a signal. */
static bool
drop_capabilities(void)
{
    DIR *threads = opendir("/proc/self/task");
    const struct dirent *entry;

    if (!threads)
        return failed("list the threads", errno);
    sem_init(&dropped, 0, 0);
    signal(SIGRTMAX, drop_own_capabilities);
    while ((entry = readdir(threads))) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);

        if (thread && tgkill(getpid(), thread, SIGRTMAX) == 0) {
            while (sem_wait(&dropped) != 0)
                continue;
        }
    }
    closedir(threads);
    return true;
}

static int
allow_if(scmp_filter_ctx filter, int call, unsigned argument, uint64_t mask,
         uint64_t value)
{
    return seccomp_rule_add(
        filter, SCMP_ACT_ALLOW, call, 1,
        SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, mask, value));
}

static int
add_rules(scmp_filter_ctx filter)
{
    const uint64_t family = _IOC_TYPEMASK << _IOC_TYPESHIFT;
    const struct {
        int call;
        unsigned argument;
        uint64_t mask, value;
    } narrowed[] = {
        {SCMP_SYS(mmap), 2, PROT_EXEC, 0},
        {SCMP_SYS(mprotect), 2, PROT_EXEC, 0},
        {SCMP_SYS(ioctl), 1, family, VFIO_TYPE << _IOC_TYPESHIFT},
        {SCMP_SYS(ioctl), 1, family, RDMA_IOCTL_MAGIC << _IOC_TYPESHIFT},
        /* How a driver that rests on a kernel interface reads its link. */
        {SCMP_SYS(ioctl), 1, UINT32_MAX, SIOCGIFFLAGS},
        /* For abort(). */
        {SCMP_SYS(tgkill), 0, UINT32_MAX, (uint64_t)getpid()},
    };
    int error = 0;

    for (size_t i = 0; !error && i < sizeof(allowed_calls) / sizeof(int); i++)
        error = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed_calls[i], 0);
    for (size_t i = 0; !error && i < sizeof(narrowed) / sizeof(*narrowed); i++)
        error = allow_if(filter, narrowed[i].call, narrowed[i].argument,
                         narrowed[i].mask, narrowed[i].value);
    return error;
}

/* Any other call fails, and does not kill: drivers try more than they need,
 * above all as they close, and one that we have never run must not stop the
 * traffic. */
static bool
filter_calls(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    int error = filter ? add_rules(filter) : -ENOMEM;

    if (!error)
        error = seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1);
    if (!error)
        error = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH,
                                 SCMP_ACT_KILL_PROCESS);
    if (!error)
        error = seccomp_load(filter);
    seccomp_release(filter);
    return !error || failed("load the seccomp filter", -error);
}

bool
wv_confine(void)
{
    if (wv_load_libraries)
        wv_load_libraries();
#ifdef WV_INSTRUMENTED
    /* A sanitizer opens files and traces threads to make its report. */
    return true;
#endif
    return (geteuid() != 0 || leave_root()) &&
           (!has_capabilities() || drop_capabilities()) && filter_calls();
}
