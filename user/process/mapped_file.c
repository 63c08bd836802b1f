#include "process/mapped_file.h"

#include <errno.h>
#include <linux/magic.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/strings.h"

#define DEEPEST_ROOT 32

static bool is_on_overlay(int fd)
{
    struct statfs system;
    return fstatfs(fd, &system) == 0 && system.f_type == OVERLAYFS_SUPER_MAGIC;
}

/* Some kernels report a mapping by its inode in an overlay's layer, while stat() adds the layer. */
static bool has_inode(int fd, const struct stat *status, const struct mapping *mapping)
{
    return status->st_ino == mapping->inode ||
           ((uint32_t)status->st_ino == (uint32_t)mapping->inode && is_on_overlay(fd));
}

/* An overlay's copy of a lower file keeps that file's number, which those kernels do not report. */
static bool may_be_copied_up(int fd, const struct stat *status, const struct process *process)
{
    return is_on_overlay(fd) && timespec_ns(status->st_ctim) < process->started_ns;
}

/* Once its process has gone, a file may be deleted and its number given to the next. */
static bool may_be_successor(const struct stat *status, const struct process *process,
                             const struct mapping *mapping)
{
    uint64_t mapped_ns = clock_ns(CLOCK_REALTIME) - (monotonic_ns() - mapping->born_ns);
    return timespec_ns(status->st_ctim) > mapped_ns &&
           (process->ended_ns || (kill(process->identity.pid, 0) && errno == ESRCH));
}

static int open_by_address(const struct process *process, const struct mapping *mapping)
{
    struct stat status;
    int fd = broker_open_mapped_file(process->context->broker, process->identity.pid,
                                     mapping->start, mapping->end);
    if (fd < 0 || (fstat(fd, &status) == 0 &&
                   (has_inode(fd, &status, mapping) || may_be_copied_up(fd, &status, process))))
        return fd;
    close(fd);
    return -1;
}

static int open_by_path(const struct process *process, const struct mapping *mapping,
                        const char *path)
{
    struct stat status;
    int fd = broker_open_from_vantage(process->context->broker, process->vantage, path);
    if (fd < 0)
        return -1;
    if (fstat(fd, &status) == 0 && !may_be_successor(&status, process, mapping) &&
        has_inode(fd, &status, mapping))
        return fd;
    close(fd);
    return -1;
}

/* /proc gives the paths of a process in a chroot from our root, so its own is some tail of that. */
static int open_by_name(const struct process *process, const struct mapping *mapping,
                        const char **name)
{
    const char *path = mapping->path;
    for (int depth = 0; process->vantage && path && *path && depth < DEEPEST_ROOT; depth++) {
        int fd = open_by_path(process, mapping, path);
        if (fd >= 0) {
            *name = path;
            return fd;
        }
        path = strchr(path + 1, '/');
    }
    return -1;
}

int mapped_file_open(const struct process *process, const struct mapping *mapping,
                     const char **name)
{
    *name = mapping->path;
    int fd = open_by_name(process, mapping, name);
    return fd < 0 && !process->ended_ns ? open_by_address(process, mapping) : fd;
}

/* Every 64-bit process has the same vDSO, so our own serves, also when the target has gone. */
static struct module *open_vdso(struct process *process, const struct mapping *mapping)
{
    const Elf64_Ehdr *own = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    struct module_origin origin = {.pid = process->identity.pid};
    if (!own || mapping->end <= UINT32_MAX)
        return modules_get_file(process->context->modules, -1, mapping->path, &origin);
    size_t size = own->e_shoff + (size_t)own->e_shnum * own->e_shentsize;
    return modules_get_image(process->context->modules, MODULE_VDSO, xmemdup(own, size), size,
                             &origin);
}

struct module *process_open_mapping(struct process *process, struct mapping *mapping)
{
    if (mapping->module || mapping->kind == MAPPING_ANONYMOUS)
        return mapping->module;
    process_inspect(process);
    struct module_origin origin = process_origin(process);
    if (mapping->kind == MAPPING_VDSO) {
        mapping->offset = 0;
        mapping->module = open_vdso(process, mapping);
    } else {
        const char *name;
        int fd = mapped_file_open(process, mapping, &name);
        mapping->module = modules_get_file(process->context->modules, fd, name, &origin);
    }
    uint64_t bias = 0;
    module_code_bias(mapping->module, mapping->offset, mapping->end - mapping->start, &bias);
    mapping->bias = bias + mapping->offset - mapping->start;
    /* A JIT may keep its code in a file. One in memory has no path, so only root can open it. */
    if ((mapping->module->fd >= 0 || starts_with(mapping->path, "/memfd:")) &&
        !mapping->module->elf && !crash_cause(&mapping->module->unwinding_crash)) {
        module_release(mapping->module);
        mapping->module = NULL;
        mapping->kind = MAPPING_ANONYMOUS;
    }
    return mapping->module;
}
