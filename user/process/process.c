#include "process/process.h"

#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/strings.h"
#include "host/procfs.h"
#include "process/jit_code.h"
#include "process/mapped_file.h"
#include "process/python.h"

#define LARGEST_PROC_FILE (32 << 20)

struct process *process_new(const struct host *host, int pid, uint32_t serial)
{
    struct process *process = xcalloc(1, sizeof(*process));
    process->identity = (struct process_identity){.serial = serial, .pid = pid, .ns_pid = pid};
    process->host = host;
    process->memory = -1;
    return process;
}

void process_free(struct process *process)
{
    jit_code_free(process->jit);
    python_release(process->python);
    mappings_clear(&process->mappings);
    container_release(process->container);
    if (process->view)
        broker_release_view(process->host->broker, process->view);
    if (process->memory >= 0)
        close(process->memory);
    free(process->identity.command);
    free(process->former_command);
    free(process);
}

void process_inherit(struct process *process, struct process *parent, bool is_exec)
{
    /* The parent's root, user and container stand in if the process ends before it is read. */
    if (!is_exec || !parent->view)
        process_inspect(parent);
    if (parent->view && broker_keep_view(process->host->broker, parent->view))
        process->view = parent->view;
    process->uid = parent->uid;
    process->container = container_use(parent->container);
    if (is_exec) {
        process->identity.ns_pid = parent->identity.ns_pid;
        return;
    }
    process->started_ns = parent->started_ns;
    process->listed_ns = parent->memory < 0 && !parent->view ? 0 : parent->listed_ns;
    process->identity.command = xstrdup(parent->identity.command);
    mappings_copy(&process->mappings, &parent->mappings);
    process->jit = jit_code_inherit(parent->jit);
}

char *process_read_file(struct process *process, const char *name, size_t *size)
{
    if (process->ended_ns)
        return NULL;
    int fd = broker_open_process_file(process->host->broker, process->identity.pid, name, NULL);
    return procfs_slurp(fd, LARGEST_PROC_FILE, size);
}

static bool read_command(struct process *process)
{
    size_t size = 0;
    char *words = process_read_file(process, "cmdline", &size);
    char *command = words ? command_line_of_file(words, size, process->host->arguments) : NULL;
    const char *known = process->identity.command;
    bool found = command != NULL;
    if (found && (!known || strcmp(known, command) != 0)) {
        free(process->former_command);
        process->former_command = process->identity.command;
        process->identity.command = xstrdup(command);
        process->renamed_ns = monotonic_ns();
    }
    free(command);
    free(words);
    return found;
}

void process_forget_next_command(struct process *process, uint64_t time_ns)
{
    if (process->renamed_ns <= time_ns)
        return;
    free(process->identity.command);
    process->identity.command = process->former_command;
    process->former_command = NULL;
    process->renamed_ns = 0;
}

static void read_status(struct process *process)
{
    char *status = process_read_file(process, "status", NULL);
    const char *uid = procfs_field(status, "Uid"), *pids = procfs_field(status, "NSpid");
    if (uid)
        process->uid = (uid_t)strtoul(uid, NULL, 10);
    for (char *end; pids && *pids == '\t'; pids = end)
        process->identity.ns_pid = (int)strtol(pids + 1, &end, 10);
    free(status);
}

bool process_find_container(struct process *process, struct container **container)
{
    struct container_table *table = process->host->containers;
    char *membership = table ? process_read_file(process, "cgroup", NULL) : NULL;
    /* Under cgroup v1 a process that is exiting seems to be in the root. It has no command then. */
    bool found = read_command(process) && membership;
    if (found)
        *container = container_table_get(table, process->identity.pid, membership);
    free(membership);
    return found;
}

void process_set_container(struct process *process, struct container *container)
{
    container_release(process->container);
    process->container = container;
}

/* A forked worker's code is as old as that of the ancestor that called exec. */
static uint64_t program_start(int pid)
{
    enum {
        MOST_FORKS = 16
    };
    struct process_stat stat = {.parent = pid, .forked_without_exec = true};
    for (int forks = 0; forks < MOST_FORKS && stat.forked_without_exec; forks++) {
        if ((forks && stat.parent <= 1) || !procfs_stat(stat.parent, &stat))
            break;
    }
    return stat.started_ns;
}

void process_inspect(struct process *process)
{
    if (process->inspected || process->ended_ns)
        return;
    struct broker *broker = process->host->broker;
    int pid = process->identity.pid;
    process->inspected = true;
    process->memory = broker_open_process_file(broker, pid, "mem", NULL);
    if (process->memory < 0 && errno == ESRCH) /* gone, out of scope, or a kernel thread */
        return;
    int view = broker_get_view(broker, pid);
    if (view > 0) {
        if (process->view)
            broker_release_view(broker, process->view);
        process->view = view;
    }
    struct container *container;
    if (process_find_container(process, &container))
        process_set_container(process, container);
    read_status(process);
    if (!process->started_ns)
        process->started_ns = program_start(pid);
}

struct process_identity process_identify(const struct process *process, const char *name)
{
    struct process_identity copy = process->identity;
    copy.command = xstrdup(copy.command ? copy.command : name);
    copy.container = process->container ? xstrdup(process->container->name) : NULL;
    copy.cgroup = process->container ? xstrdup(process->container->cgroup) : NULL;
    return copy;
}

void process_identity_clear(struct process_identity *identity)
{
    free(identity->command);
    free(identity->container);
    free(identity->cgroup);
}

void process_list_mappings(struct process *process)
{
    process_inspect(process);
    uint64_t now = monotonic_ns();
    char *maps = process_read_file(process, "maps", NULL);
    if (maps && mappings_add_listed(&process->mappings, maps, now))
        process->layout_changes++;
    process->listed_ns = now;
    free(maps);
}

void process_add_mapping(struct process *process, const struct mapping *mapping)
{
    if (mappings_add(&process->mappings, mapping))
        process->layout_changes++;
    jit_code_mapping_added(process, mapping->start, mapping->end);
}

static bool read_memory(void *context, uint64_t address, void *buffer, size_t size)
{
    const struct process *process = context;
    return address < USER_ADDRESS_LIMIT &&
           pread(process->memory, buffer, size, (off_t)address) == (ssize_t)size;
}

struct memory_reader process_memory(struct process *process)
{
    process_inspect(process);
    return (struct memory_reader){read_memory, process};
}

struct module_origin process_origin(const struct process *process)
{
    return (struct module_origin){process->identity.pid, process->view, process->started_ns};
}

/* Every 64-bit process has the same vDSO, so our own serves, also when the target has gone. */
static struct module *open_vdso(struct process *process, const struct mapping *mapping)
{
    const Elf64_Ehdr *own = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    struct module_origin origin = {.pid = process->identity.pid};
    if (!own || mapping->end <= UINT32_MAX)
        return modules_get_file(process->host->modules, -1, mapping->path, &origin);
    size_t size = own->e_shoff + (size_t)own->e_shnum * own->e_shentsize;
    return modules_get_image(process->host->modules, MODULE_VDSO, xmemdup(own, size), size,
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
        mapping->module = modules_get_file(process->host->modules, fd, name, &origin);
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

struct site process_locate(struct process *process, uint64_t address, uint64_t time_ns,
                           const struct mapping **mapping)
{
    struct mapping *found = mappings_find(&process->mappings, address, time_ns);
    if (!found && monotonic_ns() - process->listed_ns > NS_PER_S) {
        process_list_mappings(process);
        found = mappings_find(&process->mappings, address, time_ns);
    }
    *mapping = found;
    if (!found)
        return (struct site){0};
    if (process_open_mapping(process, found))
        return (struct site){found->module, address + found->bias};
    return jit_code_locate(process, address, time_ns);
}
