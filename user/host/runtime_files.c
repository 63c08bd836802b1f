#include "host/runtime_files.h"

#include <fcntl.h>
#include <glob.h>
#include <linux/openat2.h>
#include <pwd.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/containers.h"
#include "host/procfs.h"

#define ID_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-."
#define BUNDLES "/containerd/io.containerd.runtime.v2.task/"
#define TASKS BUNDLES "*/"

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
    {RUNTIME_CONTAINERD, "/run/k0s" TASKS, "/config.json"},
    {RUNTIME_CONTAINERD, "/var/snap/microk8s/common/run" TASKS, "/config.json"},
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

/* A user's file may be a link to anything, so it is only `located`, by O_PATH. Takes that over. */
static int open_if_owned(int located, uid_t user)
{
    struct stat status;
    int fd = -1;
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
        fd = open_if_owned(open(found.gl_pathv[i], O_PATH | O_CLOEXEC), at_home ? user : 0);
    globfree(&found);
    free(pattern);
    return fd;
}

static bool is_id(const char *id)
{
    return id[0] && id[0] != '.' && !id[strspn(id, ID_CHARACTERS)];
}

int runtime_file_open(const char *root, enum runtime_file file, const char *id, uid_t user)
{
    if (!is_id(id))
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

int runtime_file_open_in_node(int pid, const char *id)
{
    static const char *const places[] = {"/run", "/run/k3s", "/run/k0s"};
    /* The node's links must not lead out of it. */
    struct open_how how = {.flags = O_PATH | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int root = is_id(id) ? procfs_open_path(pid, "root") : -1, fd = -1;
    if (root < 0)
        return -1;
    for (size_t i = 0; i < COUNT_OF(places) && fd < 0; i++) {
        char *path = xasprintf("%s" BUNDLES "k8s.io/%s/config.json", places[i], id);
        fd = open_if_owned((int)syscall(SYS_openat2, root, path, &how, sizeof(how)), 0);
        free(path);
    }
    close(root);
    return fd;
}
