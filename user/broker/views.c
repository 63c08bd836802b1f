#include "broker/views.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/containers.h"
#include "broker/paths.h"
#include "host/procfs.h"

#define FILE_CAPABILITIES (CAP_TO_MASK(CAP_DAC_OVERRIDE) | CAP_TO_MASK(CAP_DAC_READ_SEARCH))

struct view {
    int number;
    unsigned users;
    int root;
    struct {
        uint64_t mount_namespace, root_device, root_inode;
        struct credentials credentials;
    } identity;
};

struct views {
    struct view *all;
    int last_number;
    int own_descriptors; /* /proc/self/fd */
};

struct views *views_new(void)
{
    struct views *views = xcalloc(1, sizeof(*views));
    views->own_descriptors = open("/proc/self/fd", O_PATH | O_CLOEXEC);
    return views;
}

void views_free(struct views *views)
{
    array_each (view, views->all)
        close(view->root);
    close(views->own_descriptors);
    arrfree(views->all);
    free(views);
}

static struct view *find(struct views *views, int number)
{
    array_each (view, views->all) {
        if (view->number == number)
            return view;
    }
    return NULL;
}

int views_get(struct views *views, int pid)
{
    struct view view;
    struct stat root;
    memset(&view, 0, sizeof(view));
    view.root = procfs_open_path(pid, "root");
    if (view.root < 0)
        return -1;
    if (fstat(view.root, &root) || !procfs_credentials(pid, &view.identity.credentials)) {
        close(view.root);
        return -1;
    }
    view.identity.mount_namespace = procfs_namespace(pid, "mnt");
    view.identity.root_device = root.st_dev;
    view.identity.root_inode = root.st_ino;
    /* Capabilities held in another user namespace say nothing about ours. */
    bool same_namespace = procfs_namespace(pid, "user") == procfs_namespace(0, "user");
    view.identity.credentials.capabilities &= same_namespace ? FILE_CAPABILITIES : 0;

    array_each (known, views->all) {
        if (memcmp(&known->identity, &view.identity, sizeof(view.identity)) == 0) {
            close(view.root);
            known->users++;
            return known->number;
        }
    }
    view.number = ++views->last_number;
    view.users = 1;
    arrput(views->all, view);
    return view.number;
}

int views_keep(struct views *views, int number)
{
    struct view *view = find(views, number);
    if (!view)
        return -1;
    view->users++;
    return 0;
}

void views_release(struct views *views, int number)
{
    struct view *view = find(views, number);
    if (view && --view->users == 0) {
        close(view->root);
        *view = arrpop(views->all);
    }
}

/* Opening a FIFO may block and opening a device may act, so look before opening for reading. */
static int reopen_if_regular(const struct views *views, int located)
{
    if (located < 0)
        return -1;
    struct stat status;
    struct statfs system;
    int fd = -1;
    if (fstat(located, &status) == 0 && S_ISREG(status.st_mode) && fstatfs(located, &system) == 0 &&
        system.f_type != PROC_SUPER_MAGIC && system.f_type != SYSFS_MAGIC &&
        system.f_type != TRACEFS_MAGIC && system.f_type != DEBUGFS_MAGIC) {
        char name[16];
        snprintf(name, sizeof(name), "%d", located);
        fd = openat(views->own_descriptors, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    }
    close(located);
    return fd;
}

static bool take_ids(uid_t uid, gid_t gid)
{
    setfsgid(gid);
    setfsuid(uid);
    return (uid_t)setfsuid(-1) == uid && (gid_t)setfsgid(-1) == gid;
}

/* Looks up paths with a view's rights, from enter() until leave(). */
struct visit {
    struct __user_cap_header_struct header;
    struct __user_cap_data_struct ours[_LINUX_CAPABILITY_U32S_3];
};

static void leave(struct visit *visit)
{
    int cause = errno;
    take_ids(geteuid(), getegid());
    syscall(SYS_capset, &visit->header, visit->ours);
    errno = cause;
}

static bool enter(struct visit *visit, const struct view *view)
{
    struct __user_cap_data_struct theirs[_LINUX_CAPABILITY_U32S_3];
    visit->header = (struct __user_cap_header_struct){.version = _LINUX_CAPABILITY_VERSION_3};
    if (!view || syscall(SYS_capget, &visit->header, visit->ours))
        return false;
    const struct credentials *user = &view->identity.credentials;
    memcpy(theirs, visit->ours, sizeof(theirs));
    theirs[0].effective &= user->capabilities;
    theirs[1].effective = 0;

    /* A broker that cannot change its groups can still serve its own user. */
    bool has_groups = setgroups(user->group_count, user->groups) == 0 || user->uid == geteuid();
    if (has_groups && take_ids(user->uid, user->gid) &&
        syscall(SYS_capset, &visit->header, theirs) == 0)
        return true;
    leave(visit);
    return false;
}

int views_open(struct views *views, int number, const char *path)
{
    struct visit visit;
    const struct view *view = find(views, number);
    if (!enter(&visit, view))
        return -1;
    int fd = reopen_if_regular(views, path_locate(view->root, path, 0));
    leave(&visit);
    return fd;
}

int views_path_history(struct views *views, int number, const char *path, uint64_t since_ns)
{
    struct visit visit;
    const struct view *view = find(views, number);
    if (!enter(&visit, view))
        return -1;
    enum path_history history = path_history(view->root, path, since_ns);
    leave(&visit);
    return (int)history;
}

int views_open_mapped(struct views *views, int pid, uint64_t start, uint64_t end)
{
    char name[64];
    snprintf(name, sizeof(name), "map_files/%" PRIx64 "-%" PRIx64, start, end);
    return reopen_if_regular(views, procfs_open_path(pid, name));
}
