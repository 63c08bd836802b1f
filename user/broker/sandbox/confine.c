#include "broker/sandbox/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/landlock.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/slurp.h"
#include "broker/sandbox/call_names.h"
#include "host/procfs.h"

#define LARGEST_MOUNT_LIST (16 << 20)
#define TERMINAL_SETTINGS_2 0x802c542a /* TCGETS2, whose header clashes with the C library's */

static const char allowed_calls[] =
    /* files */
    "read write readv writev pread64 pwrite64 preadv pwritev lseek open openat openat2 close "
    "close_range dup dup2 dup3 pipe pipe2 memfd_create stat fstat lstat newfstatat statx statfs "
    "fstatfs access faccessat faccessat2 getdents getdents64 readlink readlinkat getcwd "
    "name_to_handle_at fadvise64 flock umask mkdir mkdirat rmdir unlink unlinkat rename renameat "
    "renameat2 ftruncate fallocate fchmod fchown utime utimes utimensat fsync fdatasync "
    /* the broker's socket */
    "sendmsg recvmsg shutdown "
    /* memory */
    "brk mmap munmap mremap mprotect madvise msync mincore membarrier "
    /* itself */
    "exit exit_group futex futex_waitv set_tid_address set_robust_list rseq sched_yield "
    "sched_getaffinity getcpu getrlimit setrlimit getrusage times getpid getppid gettid getuid "
    "geteuid getresuid getgid getegid getresgid getgroups capget capset uname sysinfo getrandom "
    /* signals, time and waiting */
    "rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigtimedwait sigaltstack signalfd4 "
    "restart_syscall pause alarm setitimer timer_create timer_settime timer_delete time "
    "gettimeofday clock_gettime clock_getres nanosleep clock_nanosleep poll ppoll select pselect6 "
    "epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 eventfd2 pidfd_open "
    "wait4 waitid";

static const char network_calls[] =
    "connect bind getsockname getpeername getsockopt setsockopt sendto sendmmsg recvfrom recvmmsg";

/* Allows `call` when the bits of `mask` in one of its arguments have this value. */
static int allow_if(scmp_filter_ctx filter, int call, unsigned argument, uint32_t mask,
                    uint32_t value)
{
    return seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 1,
                            SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, mask, value));
}

/* Allows `call` when one of its arguments has any of the values that follow. */
#define ALLOW_WITH(filter, call, argument, ...)                                                    \
    allow_with(filter, SCMP_SYS(call), argument, (const uint32_t[]){__VA_ARGS__},                  \
               sizeof((const uint32_t[]){__VA_ARGS__}) / sizeof(uint32_t))

static int allow_with(scmp_filter_ctx filter, int call, unsigned argument, const uint32_t *values,
                      size_t count)
{
    int failed = 0;
    for (size_t i = 0; !failed && i < count; i++)
        failed = allow_if(filter, call, argument, UINT32_MAX, values[i]);
    return failed;
}

/* F_SETOWN would signal other processes, and TIOCSTI type into the terminal. */
static int allow_commands(scmp_filter_ctx filter)
{
    return ALLOW_WITH(filter, fcntl, 1, F_DUPFD, F_DUPFD_CLOEXEC, F_GETFD, F_SETFD, F_GETFL,
                      F_SETFL, F_GETLK, F_SETLK, F_SETLKW, F_OFD_GETLK, F_OFD_SETLK,
                      F_OFD_SETLKW) ||
           ALLOW_WITH(filter, ioctl, 1, TCGETS, TERMINAL_SETTINGS_2, TIOCGWINSZ, FIONREAD,
                      FIONBIO) ||
           allow_if(filter, SCMP_SYS(ioctl), 1, _IOC_TYPEMASK << _IOC_TYPESHIFT,
                    _IOC_TYPE(PERF_EVENT_IOC_ENABLE) << _IOC_TYPESHIFT) ||
           ALLOW_WITH(filter, prctl, 0, PR_SET_NAME, PR_GET_NAME, PR_SET_PDEATHSIG,
                      PR_SET_NO_NEW_PRIVS, PR_CAPBSET_READ) ||
           ALLOW_WITH(filter, bpf, 0, BPF_MAP_LOOKUP_ELEM, BPF_MAP_UPDATE_ELEM, BPF_MAP_DELETE_ELEM,
                      BPF_MAP_GET_NEXT_KEY, BPF_MAP_LOOKUP_BATCH, BPF_MAP_LOOKUP_AND_DELETE_BATCH,
                      BPF_OBJ_GET_INFO_BY_FD, BPF_ITER_CREATE);
}

/* clone3() stays refused, as a filter cannot see its flags; C libraries then use clone(). */
static int allow_processes(scmp_filter_ctx filter, bool may_fork)
{
    uint32_t self = (uint32_t)getpid();
    uint32_t thread = may_fork ? 0 : CLONE_THREAD;
    return allow_if(filter, SCMP_SYS(clone), 0, CLONE_NEW_NAMESPACES | thread, thread) ||
           (may_fork && call_names_add(filter, SCMP_ACT_ALLOW, "fork")) ||
           ALLOW_WITH(filter, kill, 1, 0) || /* only asks whether a process exists */
           ALLOW_WITH(filter, tgkill, 0, self) || ALLOW_WITH(filter, prlimit64, 0, 0);
}

/* A pair of datagram sockets could be aimed elsewhere. Looking up a host takes Unix and netlink. */
static int allow_sockets(scmp_filter_ctx filter, bool may_use_network)
{
    uint32_t type = ~(uint32_t)(SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (!may_use_network)
        return allow_if(filter, SCMP_SYS(socketpair), 1, type, SOCK_SEQPACKET);
    return ALLOW_WITH(filter, socketpair, 0, AF_UNIX) ||
           ALLOW_WITH(filter, socket, 0, AF_INET, AF_INET6, AF_UNIX, AF_NETLINK) ||
           call_names_add(filter, SCMP_ACT_ALLOW, network_calls);
}

static bool proc_hides_processes(void)
{
    char *mounts = slurp(procfs_open(0, "mounts"), LARGEST_MOUNT_LIST, NULL), *rest = mounts;
    bool hides = false;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        if (strstr(line, " /proc proc "))
            hides = strstr(line, "hidepid=");
    }
    free(mounts);
    return hides;
}

/*
 * A filter cannot tell /proc/PID/mem from any other path. A Landlock domain, whatever its rules,
 * shuts that file for every process outside it. With hidepid it would hide the targets altogether.
 */
static void enter_landlock_domain(void)
{
    struct landlock_ruleset_attr handled = {.handled_access_fs = LANDLOCK_ACCESS_FS_EXECUTE};
    int rules = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);
    if (rules < 0)
        return;
    if (!proc_hides_processes())
        syscall(SYS_landlock_restrict_self, rules, 0);
    close(rules);
}

int confine(unsigned allowances, struct error *err)
{
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    enter_landlock_domain();

    /* ENOSYS makes a library fall back from a newer call that the list lacks to an older one. */
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    bool loaded = filter && !call_names_add(filter, SCMP_ACT_ALLOW, allowed_calls) &&
                  !allow_commands(filter) && !allow_processes(filter, allowances & MAY_FORK) &&
                  !allow_sockets(filter, allowances & MAY_USE_NETWORK) && !seccomp_load(filter);
    seccomp_release(filter);
    return loaded ? 0
                  : error_set(err, "the kernel took no seccomp filter, so jitline parses what it "
                                   "reads without one");
}
