#include "broker/sandbox/rootless.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/same_file.h"
#include "broker/sandbox/files.h"
#include "broker/sandbox/privileges.h"

bool sandbox_is_rootless(void)
{
    return geteuid() != 0 && !privileges_have(CAP_SYS_ADMIN);
}

static bool is_at_path(int fd, const char *path)
{
    struct stat theirs, ours;
    return fstat(fd, &theirs) == 0 && stat(path, &ours) == 0 && is_same_file(&theirs, &ours);
}

/* Only root could join other namespaces than its own. */
static bool is_beside_us(const struct sandbox_target *target)
{
    return target->user.uid == geteuid() && target->user_namespace < 0 &&
           target->host_name_namespace < 0 && is_at_path(target->root, "/") &&
           is_at_path(target->mount_namespace, "/proc/self/ns/mnt");
}

static bool map_to_itself(const char *path, unsigned id)
{
    char line[32];
    snprintf(line, sizeof(line), "%u %u 1", id, id);
    return sandbox_write_setting(AT_FDCWD, path, line);
}

int sandbox_rootless_enter(struct sandbox_target *target, struct error *err)
{
    if (!is_beside_us(target)) {
        error_set(err, "the sandbox cannot be built: the process is in another container");
        return error_remedy(err, "Run jitline with sudo, or inside that container.");
    }
    uid_t uid = geteuid();
    gid_t gid = getegid();
    prctl(PR_SET_DUMPABLE, 1); /* or /proc/self would be root's */
    /* Ubuntu's AppArmor allows the first step, and then withholds the rights for the second. */
    if (unshare(CLONE_NEWUSER) || unshare(CLONE_NEWPID | CLONE_NEWNS) ||
        !sandbox_write_setting(AT_FDCWD, "/proc/self/setgroups", "deny") ||
        !map_to_itself("/proc/self/uid_map", uid) || !map_to_itself("/proc/self/gid_map", gid)) {
        error_set(err, "the sandbox cannot be built: this host denies you user namespaces");
        return error_remedy(err, "Run jitline with sudo.");
    }
    target->is_rootless = true;
    target->root = open("/", O_PATH | O_CLOEXEC); /* as the new namespace has it */
    pid_t child = target->root < 0 ? -1 : fork();
    if (child < 0)
        return error_set_errno(err, "cannot start the helper");
    if (child == 0)
        return prctl(PR_SET_PDEATHSIG, SIGKILL);
    closefrom(0);
    waitpid(child, NULL, 0);
    _exit(0);
}
