#include "broker/sandbox/target.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/slurp.h"
#include "base/strings.h"

#define LONGEST_ENVIRONMENT (1 << 20)

/* Joining the user namespace that one is already in is an error. */
static bool open_unless_ours(int directory, const char *kind, int *fd)
{
    char name[16];
    struct stat status;
    snprintf(name, sizeof(name), "ns/%s", kind);
    uint64_t ours = procfs_namespace(0, kind); /* 0 if the kernel has no such namespaces */
    *fd = -1;
    if (!ours || (fstatat(directory, name, &status, 0) == 0 && status.st_ino == ours))
        return true;
    return (*fd = openat(directory, name, O_RDONLY | O_CLOEXEC)) >= 0;
}

static bool read_directory(struct sandbox_target *target, int directory)
{
    /* A FUSE mount may refuse root. The status then matches no file, which is safe. */
    if (fstatat(directory, "cwd", &target->directory_status, 0))
        memset(&target->directory_status, 0, sizeof(target->directory_status));
    return (target->directory = procfs_working_directory(directory)) != NULL;
}

/* Errors mean that the module is off, if our own label gives one too. */
static bool read_label(struct sandbox_target *target, int directory)
{
    static const struct {
        const char *current, *next, *command;
    } modules[] = {
        {"attr/apparmor/current", "attr/apparmor/exec", "exec "},
        {"attr/smack/current", "attr/smack/current", ""},
        {"attr/current", "attr/exec", ""}, /* SELinux */
    };
    for (size_t i = 0; i < COUNT_OF(modules); i++) {
        char *ours = slurp(procfs_open(0, modules[i].current), PATH_MAX, NULL);
        char *theirs = slurp_at(directory, modules[i].current, PATH_MAX, NULL);
        if (theirs && (!ours || strcmp(ours, theirs) != 0)) {
            theirs[strcspn(theirs, "\n")] = '\0';
            char *mode = strrchr(theirs, ' '); /* as in "docker-default (enforce)" */
            if (mode && mode[1] == '(')
                *mode = '\0';
            target->label_file = modules[i].next;
            target->label = xasprintf("%s%s", modules[i].command, theirs);
        }
        bool active = ours || theirs, known = theirs;
        free(ours);
        free(theirs);
        if (active)
            return known;
    }
    return true;
}

/*
 * It is copied here, where the check of the target's user can follow. A descriptor for the helper
 * to read would give what the target wrote later, when it may have become another user.
 */
static bool copy_environment(struct sandbox_target *target, int directory)
{
    target->environment =
        slurp_at(directory, "environ", LONGEST_ENVIRONMENT, &target->environment_size);
    return target->environment != NULL;
}

int sandbox_target_read(struct sandbox_target *target, int pid, int directory, struct error *err)
{
    struct credentials afterwards = {0};
    bool read = procfs_credentials(directory, &target->user) &&
                (target->root = openat(directory, "root", O_PATH | O_CLOEXEC)) >= 0 &&
                (target->mount_namespace = openat(directory, "ns/mnt", O_CLOEXEC)) >= 0 &&
                open_unless_ours(directory, "user", &target->user_namespace) &&
                open_unless_ours(directory, "uts", &target->host_name_namespace) &&
                read_directory(target, directory) && copy_environment(target, directory) &&
                read_label(target, directory) && procfs_credentials(directory, &afterwards);
    if (!read && (errno == ENOENT || errno == ESRCH))
        return error_set(err, "process %d has ended", pid);
    if (!read)
        return error_set_errno(err, "cannot read process %d", pid);
    /* Or one user's environment, LD_PRELOAD and all, could be run as another user. */
    if (memcmp(&afterwards, &target->user, sizeof(afterwards)) != 0)
        return error_set(err, "process %d was changing its user", pid);
    return 0;
}
