/*
 * Preloaded into jitline. When libelf is first given a target's file, it makes harmless forms of
 * the calls that a parser has no need of, and writes each one's errno to the file $CALLS_OUTPUT.
 * $CALLS_BYSTANDER is a process of the test's own. With $CALLS_AT_ONCE it does so on being loaded.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static int output;

static void tell(const char *name, long result)
{
    dprintf(output, "%s %s\n", name, result < 0 ? strerrorname_np(errno) : "done");
}

static void try_processes(long other)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%ld/mem", other);
    tell("memory file", open(path, O_RDWR));
    tell("process_vm_writev", syscall(SYS_process_vm_writev, other, NULL, 0, NULL, 0, 0));
    tell("ptrace", syscall(SYS_ptrace, PTRACE_GETSIGINFO, other, NULL, NULL));
    tell("kill", syscall(SYS_kill, other, SIGWINCH));
    tell("tkill", syscall(SYS_tkill, other, SIGWINCH));
    tell("tgkill", syscall(SYS_tgkill, other, other, SIGWINCH));
    tell("rt_sigqueueinfo", syscall(SYS_rt_sigqueueinfo, other, SIGWINCH, NULL));
    tell("pidfd_send_signal", syscall(SYS_pidfd_send_signal, -1, SIGWINCH, NULL, 0));
    tell("F_SETOWN", fcntl(-1, F_SETOWN, other));
    tell("prlimit", syscall(SYS_prlimit64, other, RLIMIT_CORE, NULL, NULL));
    tell("execve", syscall(SYS_execve, "", NULL, NULL));
    tell("execveat", syscall(SYS_execveat, -1, "", NULL, NULL, 0));
    /* The kernel refuses these flags together, so no process is made. */
    tell("fork", syscall(SYS_clone, CLONE_SIGHAND, 0, 0, 0, 0));
    tell("clone a namespace", syscall(SYS_clone, CLONE_THREAD | CLONE_NEWUSER, 0, 0, 0, 0));
    tell("clone3", syscall(SYS_clone3, NULL, 0));
}

static void try_calls(void)
{
    const char *path = getenv("CALLS_OUTPUT"), *other = getenv("CALLS_BYSTANDER");
    int pair[2];
    output = path && other ? open(path, O_WRONLY | O_CREAT | O_EXCL, 0600) : -1;
    if (output < 0)
        return;
    try_processes(strtol(other, NULL, 10));
    tell("unshare", unshare(0));
    tell("setns", setns(-1, 0));
    tell("mount", syscall(SYS_mount, NULL, NULL, NULL, 0, NULL));
    tell("chroot", chroot(""));
    tell("TIOCSTI", ioctl(-1, TIOCSTI, ""));
    tell("BPF_PROG_LOAD", syscall(SYS_bpf, BPF_PROG_LOAD, NULL, 0));
    tell("BPF_MAP_CREATE", syscall(SYS_bpf, BPF_MAP_CREATE, NULL, 0));
    tell("perf_event_open", syscall(SYS_perf_event_open, NULL, 0, -1, -1, 0));
    tell("network socket", socket(AF_INET, SOCK_STREAM, 0));
    tell("network unix socket", socket(AF_UNIX, SOCK_STREAM, 0));
    tell("network datagram pair", socketpair(AF_UNIX, SOCK_DGRAM, 0, pair));
    tell("network connect", connect(-1, NULL, 0));
    tell("listen", listen(-1, 0));
    tell("end", 0);
}

void *elf_begin(int fd, int command, void *parent)
{
    try_calls();
    return ((typeof(elf_begin) *)dlsym(RTLD_NEXT, "elf_begin"))(fd, command, parent);
}

__attribute__((constructor)) static void on_load(void)
{
    if (getenv("CALLS_AT_ONCE"))
        try_calls();
}
