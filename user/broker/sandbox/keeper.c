#include "broker/sandbox/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/slurp.h"
#include "broker/sandbox/files.h"
#include "broker/sandbox/helper.h"
#include "broker/sandbox/privileges.h"
#include "broker/sandbox/rootless.h"
#include "broker/sandbox/share.h"
#include "host/procfs.h"

#define WATCH_INTERVAL_MS 50
#define MOST_PROCESSES 64
#define MB (1ULL << 20)
#define MEMORY_RESERVE (256 * MB) /* always left to the host */
#define LEAST_MEMORY (384 * MB)   /* importing Numba and compiling a small function take half */

/* The keeper's descriptors go on from those that were passed. */
enum {
    TARGET_DIRECTORY = SANDBOX_DESCRIPTORS,
    BROKER_PIDFD,
    KEPT_DESCRIPTORS,
};

struct keeper {
    struct sandbox_helper helper;
    uint64_t memory_bytes, deadline_ns;
    struct sandbox_share share;
    pid_t child;
    int child_pidfd;
    int failure; /* a pipe that gives the child's error, or closes as it becomes the interpreter */
};

/* Leaves `fds[i]` as descriptor i, and closes all else that the broker had open. */
static bool keep_only(const int *fds)
{
    int moved[KEPT_DESCRIPTORS];
    for (int i = 0; i < KEPT_DESCRIPTORS; i++)
        moved[i] = fcntl(fds[i], F_DUPFD, KEPT_DESCRIPTORS);
    for (int i = 0; i < KEPT_DESCRIPTORS; i++) {
        if (dup2(moved[i], i) < 0)
            return false;
    }
    closefrom(KEPT_DESCRIPTORS);
    return true;
}

static void tell(int status, const struct error *err)
{
    struct sandbox_news news = {.status = status, .error = *err};
    packet_send(SANDBOX_CONTROL, &news, sizeof(news), NULL);
}

/* The keeper needs only its limits. Its words are for the helper to read, without privileges. */
static int read_plan(struct sandbox_helper *helper, struct error *err)
{
    helper->plan =
        (struct sandbox_plan *)slurp(SANDBOX_PLAN, SANDBOX_LONGEST_PLAN, &helper->plan_size);
    if (!helper->plan || helper->plan_size <= sizeof(*helper->plan))
        return error_set(err, "the helper's command did not arrive");
    return 0;
}

static int short_of_memory(uint64_t spare, struct error *err)
{
    error_set(err, "the host is short of memory (%llu MB to spare)", spare / MB);
    return error_remedy(err, "Free some memory.");
}

static int budget_memory(struct keeper *keeper, struct error *err)
{
    uint64_t spare = sandbox_spare_memory(), wanted = keeper->helper.plan->memory_bytes;
    if (spare < MEMORY_RESERVE + (wanted < LEAST_MEMORY ? wanted : LEAST_MEMORY))
        return short_of_memory(spare, err);
    keeper->memory_bytes = wanted < spare - MEMORY_RESERVE ? wanted : spare - MEMORY_RESERVE;
    return 0;
}

static int start_helper(struct keeper *keeper, struct error *err)
{
    int failure[2];
    if (pipe2(failure, O_CLOEXEC) || (keeper->child = fork()) < 0)
        return error_set_errno(err, "cannot start the helper");
    if (keeper->child == 0) {
        if (dup3(failure[1], SANDBOX_FAILURE_FD, O_CLOEXEC) < 0)
            _exit(2);
        sandbox_helper_execute(&keeper->helper, err);
        _exit(write(SANDBOX_FAILURE_FD, err, sizeof(*err)) < 0 ? 2 : 1);
    }
    close(failure[1]);
    for (int stream = SANDBOX_INPUT; stream <= SANDBOX_ERRORS; stream++)
        close(stream);
    keeper->failure = failure[0];
    keeper->share = sandbox_share_begin();
    keeper->child_pidfd = (int)syscall(SYS_pidfd_open, keeper->child, 0);
    keeper->deadline_ns = monotonic_ns() + keeper->helper.plan->seconds * NS_PER_S;
    return 0;
}

static int check_limits(struct keeper *keeper, struct error *err)
{
    const struct sandbox_plan *plan = keeper->helper.plan;
    struct sandbox_usage usage = sandbox_usage(&keeper->helper.mounts);
    uint64_t spare = sandbox_spare_memory();
    sandbox_share_keep(&keeper->share, keeper->child, &usage);
    if (usage.memory_bytes > keeper->memory_bytes)
        return error_set(err, "the helper passed its limit of %llu MB of memory",
                         keeper->memory_bytes / MB);
    if (spare < MEMORY_RESERVE)
        return short_of_memory(spare, err);
    if (usage.processes > MOST_PROCESSES)
        return error_set(err, "the helper passed its limit of %d processes", MOST_PROCESSES);
    if (usage.cpu_ns > plan->cpu_seconds * NS_PER_S)
        return error_set(err, "the helper passed its limit of %u s of CPU time", plan->cpu_seconds);
    if (monotonic_ns() > keeper->deadline_ns)
        return error_set(err, "the helper passed its limit of %u s", plan->seconds);
    return 0;
}

/* Orphans come to the keeper too. Returns whether the helper itself has ended. */
static bool reap(const struct keeper *keeper, int *status)
{
    for (pid_t ended; (ended = waitpid(-1, status, WNOHANG | __WALL)) > 0;) {
        if (ended == keeper->child)
            return true;
    }
    return false;
}

static int watch(struct keeper *keeper, struct error *err)
{
    struct pollfd watched[] = {
        {.fd = SANDBOX_CONTROL, .events = POLLIN},
        {.fd = BROKER_PIDFD, .events = POLLIN},
        {.fd = keeper->failure, .events = POLLIN},
        {.fd = keeper->child_pidfd, .events = POLLIN},
    };
    struct pollfd *starting = &watched[2];
    do {
        poll(watched, COUNT_OF(watched), WATCH_INTERVAL_MS);
        if (watched[0].revents || watched[1].revents)
            return error_set(err, "the helper was stopped");
        if (starting->revents) {
            if (read(starting->fd, err, sizeof(*err)) > 0)
                return -1;
            tell(0, err);
            starting->fd = -1;
        }
        int status;
        if (starting->fd >= 0 || !reap(keeper, &status))
            continue;
        if (WIFEXITED(status))
            return WEXITSTATUS(status);
        return error_set(err, "the helper was ended by a signal (%s)", strsignal(WTERMSIG(status)));
    } while (check_limits(keeper, err) == 0);
    return -1;
}

/* What it allocates goes with the process. */
static _Noreturn void keep(int pid, const int *fds)
{
    static struct keeper keeper;
    struct sandbox_helper *helper = &keeper.helper;
    struct error err = {0};
    prctl(PR_SET_NAME, "jitline-keeper");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_DUMPABLE, 0);
    signal(SIGCHLD, SIG_DFL);
    if (setsid() < 0 || !keep_only(fds))
        _exit(1);
    bool failed = read_plan(helper, &err) || budget_memory(&keeper, &err) ||
                  sandbox_target_read(&helper->target, pid, TARGET_DIRECTORY, &err) ||
                  (sandbox_is_rootless() && sandbox_rootless_enter(&helper->target, &err)) ||
                  sandbox_files_prepare(&helper->mounts, keeper.memory_bytes, &err) ||
                  start_helper(&keeper, &err);
    tell(failed ? -1 : watch(&keeper, &err), &err);
    _exit(0);
}

static int explain_refusal(struct error *err)
{
    if (errno != EPERM)
        return error_set_errno(err, "the sandbox cannot be built: no PID namespace");
    if (privileges_have(CAP_SYS_ADMIN)) {
        error_set(err, "the sandbox cannot be built: a security policy forbids new namespaces");
        return error_remedy(err, "Run jitline on the host.");
    }
    error_set(err, "the sandbox cannot be built: CAP_SYS_ADMIN is missing");
    return error_remedy(err, "In a container, add it with --cap-add SYS_ADMIN.");
}

int sandbox_keeper_start(int pid, const struct descriptors *passed, struct error *err)
{
    if (passed->count != SANDBOX_DESCRIPTORS)
        return error_set(err, "the helper's streams did not arrive");
    /* Keepers send no signal as they end, which sets them apart from any other child. */
    while (waitpid(-1, NULL, WNOHANG | (int)__WCLONE) > 0)
        continue;

    int fds[KEPT_DESCRIPTORS], pidfd = -1;
    memcpy(fds, passed->fds, SANDBOX_DESCRIPTORS * sizeof(int));
    fds[TARGET_DIRECTORY] = procfs_open_path(pid, ".");
    if (fds[TARGET_DIRECTORY] < 0)
        return error_set(err, "process %d has ended", pid);
    fds[BROKER_PIDFD] = (int)syscall(SYS_pidfd_open, getpid(), 0);
    int flags = CLONE_PIDFD | (sandbox_is_rootless() ? 0 : CLONE_NEWPID);
    long keeper = fds[BROKER_PIDFD] < 0 ? -1 : syscall(SYS_clone, flags, NULL, &pidfd, NULL, NULL);
    if (keeper == 0)
        keep(pid, fds);
    if (keeper < 0)
        explain_refusal(err);
    close(fds[TARGET_DIRECTORY]);
    if (fds[BROKER_PIDFD] >= 0)
        close(fds[BROKER_PIDFD]);
    return keeper < 0 ? -1 : pidfd;
}
