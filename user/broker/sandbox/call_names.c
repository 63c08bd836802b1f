#include "broker/sandbox/call_names.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

int call_names_add(scmp_filter_ctx filter, uint32_t action, const char *calls)
{
    char *names = xstrdup(calls), *rest = names;
    int failed = 0;
    for (const char *name; !failed && (name = strsep(&rest, " "));) {
        int call = seccomp_syscall_resolve_name(name);
        if (call >= 0)
            failed = seccomp_rule_add(filter, action, call, 0);
    }
    free(names);
    return failed;
}
