#include "process/threads.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/slurp.h"
#include "host/procfs.h"

#define LARGEST_FILE (1 << 20)

char *process_thread_file(struct process *process, int tid, const char *name)
{
    char path[64];
    snprintf(path, sizeof(path), "task/%d/%s", tid, name);
    /* There may be thousands, so the broker is asked only for what we may not read ourselves. */
    char *text = slurp(procfs_open(process->identity.pid, path), LARGEST_FILE, NULL);
    return text ? text : process_read_file(process, path, NULL);
}

int process_thread_own_id(struct process *process, int tid)
{
    char *status = process_thread_file(process, tid, "status");
    int id = procfs_own_tid(status);
    free(status);
    return id;
}

uint64_t process_first_sp(struct process *process)
{
    enum {
        START_STACK = 28
    }; /* as proc(5) numbers the fields; the name is the second */
    char *stat = process_read_file(process, "stat", NULL);
    const char *at = stat ? strrchr(stat, ')') : NULL;
    for (int field = 2; at && field < START_STACK; field++)
        at = strchr(at + 1, ' ');
    uint64_t first_sp = at ? strtoull(at, NULL, 10) : 0;
    free(stat);
    return first_sp;
}
