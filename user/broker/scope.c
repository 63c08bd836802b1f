#include "broker/scope.h"

#include "base/containers.h"
#include "host/procfs.h"

int *scope_processes(const struct scope *scope)
{
    int *pids = procfs_family(scope->pids, scope->pid_count);
    for (ptrdiff_t i = arrlen(pids) - 1; i >= 0 && scope->own_pid && !scope->starts_at_exec; i--) {
        if (procfs_descends_from(pids[i], &scope->own_pid, 1))
            arrdel(pids, i);
    }
    return pids;
}
