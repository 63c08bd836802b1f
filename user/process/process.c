#include "process/process.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/slurp.h"
#include "host/procfs.h"

#define LARGEST_PROC_FILE (32 << 20)
#define TITLE_SETTLES_NS (50 * NS_PER_MS)

char *process_read_file(struct process *process, const char *name, size_t *size)
{
    if (process->ended_ns)
        return NULL;
    int fd = broker_open_process_file(process->context->broker, process->identity.pid, name, NULL);
    return slurp(fd, LARGEST_PROC_FILE, size);
}

/* A title is one word, however many spaces it has, where a command has a word for each argument. */
static bool is_one_word(const char *words, size_t size)
{
    while (size && !words[size - 1])
        size--;
    return strlen(words) >= size;
}

/* A child that was forked just now may still have its parent's title. */
static bool has_settled(const struct process *process)
{
    return monotonic_ns() - process->born_ns >= TITLE_SETTLES_NS;
}

/* Takes over `command`. */
static void set_command(struct process *process, char *command, bool is_as_executed)
{
    const char *known = process->identity.command;
    process->has_own_command = is_as_executed;
    process->keeps_command = is_as_executed || has_settled(process);
    if (known && strcmp(known, command) == 0) {
        free(command);
        return;
    }
    free(process->former_command);
    process->former_command = process->identity.command;
    process->identity.command = command;
    process->renamed_ns = monotonic_ns();
}

/* Takes over `title`. */
static void set_title(struct process *process, char *title)
{
    process->titled_ns = monotonic_ns();
    free(process->identity.title);
    process->identity.title = title;
    if (!has_settled(process) || process->context->arguments == ARGUMENTS_NONE ||
        strcmp(title, process->identity.command) == 0) {
        free(title);
        process->identity.title = NULL;
    }
}

bool process_read_command(struct process *process)
{
    size_t size = 0;
    char *words = process_read_file(process, "cmdline", &size);
    char *line = words ? command_line_of_file(words, size, process->context->arguments) : NULL;
    bool found = line != NULL, one_word = found && is_one_word(words, size);
    if (one_word && (process->has_own_command || process->keeps_command))
        set_title(process, line);
    else if (found && !process->keeps_command)
        set_command(process, line, !one_word || !strpbrk(words, " :"));
    else
        free(line);
    free(words);
    return found;
}

void process_forget_next_command(struct process *process, uint64_t time_ns)
{
    if (process->titled_ns > time_ns) {
        free(process->identity.title);
        process->identity.title = NULL;
    }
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
    const char *uid = procfs_field(status, "Uid");
    if (uid)
        process->uid = (uid_t)strtoul(uid, NULL, 10);
    process->identity.ns_pid = procfs_own_pid(status) ?: process->identity.ns_pid;
    free(status);
}

bool process_find_container(struct process *process, struct container **container)
{
    struct container_table *table = process->context->containers;
    char *membership = table ? process_read_file(process, "cgroup", NULL) : NULL;
    /* Under cgroup v1 a process that is exiting seems to be in the root. It has no command then. */
    bool found = process_read_command(process) && membership;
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
    struct broker *broker = process->context->broker;
    int pid = process->identity.pid;
    process->inspected = true;
    process->memory = broker_open_process_file(broker, pid, "mem", NULL);
    if (process->memory < 0 && errno == ESRCH) /* gone, out of scope, or a kernel thread */
        return;
    int vantage = broker_get_vantage(broker, pid);
    if (vantage > 0) {
        broker_release_vantage(broker, process->vantage);
        process->vantage = vantage;
    }
    struct container *container;
    process->found_container = process_find_container(process, &container);
    if (process->found_container)
        process_set_container(process, container);
    read_status(process);
    if (!process->started_ns)
        process->started_ns = program_start(pid);
}

struct process_identity process_identify(const struct process *process, const char *name)
{
    struct process_identity copy = process->identity;
    copy.command = xstrdup(copy.command ? copy.command : name);
    copy.title = xstrdup(copy.title);
    copy.container = process->container ? xstrdup(process->container->name) : NULL;
    copy.cgroup = process->container ? xstrdup(process->container->cgroup) : NULL;
    return copy;
}

void process_identity_clear(struct process_identity *identity)
{
    free(identity->command);
    free(identity->title);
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
    return (struct module_origin){process->identity.pid, process->vantage, process->started_ns};
}
