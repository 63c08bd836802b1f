#include "cli/target.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "cli/cli.h"
#include "process/procfs.h"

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

char *target_title(const struct scope *scope)
{
    if (scope->pid_count > 1)
        return xasprintf("%u processes", scope->pid_count);
    size_t size = 0;
    char *words = procfs_slurp(procfs_open(scope->pids[0], "cmdline"), LONGEST_COMMAND, &size);
    if (words && procfs_join_words(words, size))
        return words;
    free(words);
    return xasprintf("process %d", scope->pids[0]);
}
