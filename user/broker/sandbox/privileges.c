#include "broker/sandbox/privileges.h"

#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Going on with rights that we meant to give up is never safe, so there is no error to return. */
static void require(bool done, const char *what)
{
    if (!done) {
        perror(what);
        _exit(1);
    }
}

static bool id_from_environment(const char *name, unsigned *id)
{
    const char *text = getenv(name);
    char *end;
    if (!text)
        return false;
    *id = (unsigned)strtoul(text, &end, 10);
    return end != text && !*end;
}

void privileges_become_invoker(void)
{
    uid_t uid;
    gid_t gid;
    if (geteuid() != 0 || !id_from_environment("SUDO_UID", &uid) ||
        !id_from_environment("SUDO_GID", &gid) || uid == 0)
        return;

    const struct passwd *user = getpwuid(uid);
    int groups = user ? initgroups(user->pw_name, gid) : setgroups(1, &gid);
    require(groups == 0 && setresgid(gid, gid, gid) == 0 && setresuid(uid, uid, uid) == 0,
            "jitline: cannot become the user who invoked sudo");
    /* Changing user hands /proc/self to root, and we open our own descriptors through it. */
    prctl(PR_SET_DUMPABLE, 1);
    if (user) {
        setenv("HOME", user->pw_dir, 1);
        setenv("USER", user->pw_name, 1);
        setenv("LOGNAME", user->pw_name, 1);
    }
}

void privileges_drop(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && syscall(SYS_capset, &header, none) == 0,
            "jitline: cannot drop capabilities");
}

bool privileges_have(int capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) == 0 &&
           (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

void privileges_use(int capability, bool is_used)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    struct __user_cap_data_struct *set = &sets[CAP_TO_INDEX(capability)];
    require(syscall(SYS_capget, &header, sets) == 0, "jitline: cannot read its capabilities");
    set->effective &= ~CAP_TO_MASK(capability);
    set->effective |= is_used ? set->permitted & CAP_TO_MASK(capability) : 0;
    require(syscall(SYS_capset, &header, sets) == 0, "jitline: cannot change its capabilities");
}

const char *privileges_missing_for_bpf(void)
{
    if (privileges_have(CAP_SYS_ADMIN))
        return NULL;
    if (!privileges_have(CAP_BPF))
        return "BPF";
    return privileges_have(CAP_PERFMON) ? NULL : "PERFMON";
}
