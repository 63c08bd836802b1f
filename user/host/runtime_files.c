#include "host/runtime_files.h"

#include <fcntl.h>
#include <glob.h>
#include <pwd.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/containers.h"

#define ID_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-."
#define TASKS "/containerd/io.containerd.runtime.v2.task/*/"

/* The id goes between `before` and `after`, unless that is NULL. ~ is a user's home. */
static const struct runtime_path {
    enum runtime_file file;
    const char *before, *after;
} runtime_paths[] = {
    {RUNTIME_DOCKER, "/var/lib/docker/containers/", "/config.v2.json"},
    {RUNTIME_DOCKER, "/var/snap/docker/common/var-lib-docker/containers/", "/config.v2.json"},
    {RUNTIME_DOCKER, "~/.local/share/docker/containers/", "/config.v2.json"},
    {RUNTIME_CONTAINERD, "/run" TASKS, "/config.json"},
    {RUNTIME_CONTAINERD, "/run/k3s" TASKS, "/config.json"},
    {RUNTIME_CRIO, "/run/containers/storage/*-containers/", "/userdata/config.json"},
    {RUNTIME_PODMAN, "~/.local/share/containers/storage/*-containers/containers.json", NULL},
    {RUNTIME_PODMAN, "/var/lib/containers/storage/*-containers/containers.json", NULL},
    {RUNTIME_PODMAN_VOLATILE,
     "~/.local/share/containers/storage/*-containers/volatile-containers.json", NULL},
    {RUNTIME_PODMAN_VOLATILE, "/var/lib/containers/storage/*-containers/volatile-containers.json",
     NULL},
    {RUNTIME_OCI, "/run/runc/", "/state.json"},
    {RUNTIME_OCI, "/run/containerd/runc/*/", "/state.json"},
    {RUNTIME_OCI, "/run/crun/", "/status"},
};

/* A user's file may be a link to anything, so look at it before opening it for reading. */
static int open_if_owned(const char *path, uid_t user)
{
    struct stat status;
    int located = open(path, O_PATH | O_CLOEXEC), fd = -1;
    if (located < 0)
        return -1;
    if (fstat(located, &status) == 0 && S_ISREG(status.st_mode) &&
        (!user || status.st_uid == user)) {
        char *again = xasprintf("/proc/self/fd/%d", located);
        fd = open(again, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        free(again);
    }
    close(located);
    return fd;
}

static int open_path(const char *root, const struct runtime_path *known, const char *id, uid_t user)
{
    bool at_home = known->before[0] == '~';
    const struct passwd *account = at_home && user ? getpwuid(user) : NULL;
    if (at_home && !account)
        return -1;
    char *pattern =
        xasprintf("%s%s%s%s%s", root, account ? account->pw_dir : "", known->before + at_home,
                  known->after ? id : "", known->after ? known->after : "");
    glob_t found = {0};
    int fd = -1;
    (void)glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && fd < 0; i++)
        fd = open_if_owned(found.gl_pathv[i], at_home ? user : 0);
    globfree(&found);
    free(pattern);
    return fd;
}

int runtime_file_open(const char *root, enum runtime_file file, const char *id, uid_t user)
{
    if (!id[0] || id[0] == '.' || id[strspn(id, ID_CHARACTERS)])
        return -1;
    int fd = -1;
    for (size_t i = 0; i < COUNT_OF(runtime_paths) && fd < 0; i++) {
        if (runtime_paths[i].file == file)
            fd = open_path(root, &runtime_paths[i], id, user);
    }
    return fd;
}

int runtime_file_open_on_host(enum runtime_file file, const char *id, uid_t user)
{
    int fd = runtime_file_open("", file, id, user);
    return fd >= 0 ? fd : runtime_file_open("/proc/1/root", file, id, user);
}
