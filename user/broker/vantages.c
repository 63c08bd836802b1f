#include "broker/vantages.h"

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

struct vantage {
    int number;
    int root;
    struct {
        uint64_t mount_namespace, root_device, root_inode;
        struct credentials credentials;
    } identity;
};

struct vantages {
    struct vantage *all;
    int last_number;
    int own_descriptors; /* /proc/self/fd */
    uint64_t own_user_namespace;
};

struct vantages *vantages_new(void)
{
    struct vantages *vantages = xcalloc(1, sizeof(*vantages));
    vantages->own_descriptors = open("/proc/self/fd", O_PATH | O_CLOEXEC);
    vantages->own_user_namespace = procfs_namespace(0, "user");
    return vantages;
}

void vantages_free(struct vantages *vantages)
{
    array_each (vantage, vantages->all)
        close(vantage->root);
    close(vantages->own_descriptors);
    arrfree(vantages->all);
    free(vantages);
}

static struct vantage *find(struct vantages *vantages, int number)
{
    array_each (vantage, vantages->all) {
        if (vantage->number == number)
            return vantage;
    }
    return NULL;
}

int vantages_get(struct vantages *vantages, int pid)
{
    struct vantage vantage;
    struct stat root, mounts, users;
    memset(&vantage, 0, sizeof(vantage));
    int directory = procfs_open_path(pid, ".");
    if (directory < 0)
        return -1;
    vantage.root = openat(directory, "root", O_PATH | O_CLOEXEC);
    bool read = vantage.root >= 0 && fstat(vantage.root, &root) == 0 &&
                fstatat(directory, "ns/mnt", &mounts, 0) == 0 &&
                procfs_credentials(directory, &vantage.identity.credentials);
    /* Capabilities held in another user namespace say nothing about ours. */
    bool same_users = (fstatat(directory, "ns/user", &users, 0) ? 0 : users.st_ino) ==
                      vantages->own_user_namespace;
    close(directory);
    if (!read) {
        if (vantage.root >= 0)
            close(vantage.root);
        return -1;
    }
    vantage.identity.mount_namespace = mounts.st_ino;
    vantage.identity.root_device = root.st_dev;
    vantage.identity.root_inode = root.st_ino;
    vantage.identity.credentials.capabilities &= same_users ? FILE_CAPABILITIES : 0;

    array_each (known, vantages->all) {
        if (memcmp(&known->identity, &vantage.identity, sizeof(vantage.identity)) == 0) {
            close(vantage.root);
            return known->number;
        }
    }
    vantage.number = ++vantages->last_number;
    arrput(vantages->all, vantage);
    return vantage.number;
}

void vantages_release(struct vantages *vantages, int number)
{
    struct vantage *vantage = find(vantages, number);
    if (vantage) {
        close(vantage->root);
        *vantage = arrpop(vantages->all);
    }
}

/* Opening a FIFO may block and opening a device may act, so look before opening for reading. */
static int reopen_if_regular(const struct vantages *vantages, int located)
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
        fd = openat(vantages->own_descriptors, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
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

/* Looks up paths with a vantage's rights, from enter() until leave(). */
struct guise {
    struct __user_cap_header_struct header;
    struct __user_cap_data_struct ours[_LINUX_CAPABILITY_U32S_3];
};

static void leave(struct guise *guise)
{
    int cause = errno;
    take_ids(geteuid(), getegid());
    syscall(SYS_capset, &guise->header, guise->ours);
    errno = cause;
}

static bool enter(struct guise *guise, const struct vantage *vantage)
{
    struct __user_cap_data_struct theirs[_LINUX_CAPABILITY_U32S_3];
    guise->header = (struct __user_cap_header_struct){.version = _LINUX_CAPABILITY_VERSION_3};
    if (!vantage || syscall(SYS_capget, &guise->header, guise->ours))
        return false;
    const struct credentials *user = &vantage->identity.credentials;
    memcpy(theirs, guise->ours, sizeof(theirs));
    theirs[0].effective &= user->capabilities;
    theirs[1].effective = 0;

    /* A broker that cannot change its groups can still serve its own user. */
    bool has_groups = setgroups(user->group_count, user->groups) == 0 || user->uid == geteuid();
    if (has_groups && take_ids(user->uid, user->gid) &&
        syscall(SYS_capset, &guise->header, theirs) == 0)
        return true;
    leave(guise);
    return false;
}

int vantages_open(struct vantages *vantages, int number, const char *path)
{
    struct guise guise;
    const struct vantage *vantage = find(vantages, number);
    if (!enter(&guise, vantage))
        return -1;
    int fd = reopen_if_regular(vantages, path_locate(vantage->root, path, 0));
    leave(&guise);
    return fd;
}

int vantages_path_history(struct vantages *vantages, int number, const char *path,
                          uint64_t since_ns)
{
    struct guise guise;
    const struct vantage *vantage = find(vantages, number);
    if (!enter(&guise, vantage))
        return -1;
    enum path_history history = path_history(vantage->root, path, since_ns);
    leave(&guise);
    return (int)history;
}

int vantages_open_mapped(struct vantages *vantages, int pid, uint64_t start, uint64_t end)
{
    char name[64];
    snprintf(name, sizeof(name), "map_files/%" PRIx64 "-%" PRIx64, start, end);
    return reopen_if_regular(vantages, procfs_open_path(pid, name));
}
