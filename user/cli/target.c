#include "cli/target.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/slurp.h"
#include "broker/client.h"
#include "cli/cli.h"
#include "host/cgroups.h"
#include "host/procfs.h"

#define PROCESSES_HZ 999
#define WIDE_HZ 99
#define LARGEST_COMMAND_FILE (32 << 20)

const char target_help[] =
    "  -p, --pid PID,...     these processes, with their descendants\n"
    "      --cgroup PATH     a cgroup, with those below it\n"
    "      --container NAME  a container, pod or systemd unit, by name or id\n"
    "  -a, --all             everything in this PID namespace and those below it\n";

int target_parse_pids(struct scope *scope, const char *command, const char *list)
{
    for (const char *at = list;; at++) {
        char *end;
        long pid = strtol(at, &end, 10);
        if (pid < 1 || pid > INT32_MAX || (*end && *end != ','))
            return cli_usage_error(command, "'%s' is not a process id, or a list of them", list);
        if (scope->pid_count == MAX_TARGET_PIDS)
            return cli_usage_error(command, "at most %d processes can be named", MAX_TARGET_PIDS);
        int process = procfs_process_of((int)pid);
        scope->pids[scope->pid_count++] = process > 0 ? process : (int)pid;
        at = end;
        if (!*at)
            return 0;
    }
}

bool target_is_option(int option)
{
    return option == 'p' || option == 'a' || option == OPTION_TARGET_CGROUP ||
           option == OPTION_TARGET_CONTAINER;
}

int target_parse_option(struct target *target, const char *command, int option,
                        const char *argument)
{
    if (target->option && (option != target->option || target->word))
        return cli_usage_error(command, "give one target: -p, --cgroup, --container or -a");
    target->option = option;
    if (option == 'p')
        return target_parse_pids(&target->scope, command, argument);
    if (option == 'a') {
        target_choose_all(target);
        return 0;
    }
    if (!*argument)
        return cli_usage_error(command, "%s is empty",
                               option == OPTION_TARGET_CGROUP ? "--cgroup" : "--container");
    target->word = argument;
    target->scope.kind = SCOPE_CGROUP;
    return 0;
}

bool target_is_given(const struct target *target)
{
    return target->option != 0;
}

void target_choose_all(struct target *target)
{
    target->option = 'a';
    target->scope.kind = SCOPE_ALL;
}

static char *find_cgroup(const char *word, struct error *err)
{
    struct hierarchy *hierarchies = cgroups_mounted();
    char *directory = cgroups_choose(hierarchies, word, err);
    cgroups_free(hierarchies);
    return directory;
}

static char *find_container(const char *word, int socket, struct error *err)
{
    struct broker *broker = broker_connect(dup(socket));
    char *directory = broker_find_container(broker, word, err);
    broker_disconnect(broker);
    return directory;
}

int target_resolve(struct target *target, int broker, struct error *err)
{
    if (!target->word)
        return 0;
    char *directory = target->option == OPTION_TARGET_CGROUP
                          ? find_cgroup(target->word, err)
                          : find_container(target->word, broker, err);
    if (!directory)
        return -1;
    strncpy(target->scope.cgroup, directory, sizeof(target->scope.cgroup) - 1);
    free(directory);
    return 0;
}

unsigned target_default_hz(const struct target *target)
{
    return target->scope.kind == SCOPE_PROCESSES ? PROCESSES_HZ : WIDE_HZ;
}

char *target_title(const struct target *target, enum arguments arguments)
{
    const struct scope *scope = &target->scope;
    if (scope->kind == SCOPE_ALL)
        return xstrdup("all processes");
    if (target->word)
        return xasprintf("%s %s", target->option == OPTION_TARGET_CGROUP ? "cgroup" : "container",
                         target->word);
    if (scope->pid_count > 1)
        return xasprintf("%u processes", scope->pid_count);
    size_t size = 0;
    char *words = slurp(procfs_open(scope->pids[0], "cmdline"), LARGEST_COMMAND_FILE, &size);
    char *command = words ? command_line_of_file(words, size, arguments) : NULL;
    free(words);
    return command ? command : xasprintf("process %d", scope->pids[0]);
}
