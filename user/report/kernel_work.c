#include "report/kernel_work.h"

#include "base/containers.h"
#include "base/strings.h"

static const char *const system_call_prefixes[] = {
    "__x64_sys_", "__arm64_sys_", "__ia32_compat_sys_", "__ia32_sys_", "__do_sys_", "__se_sys_",
};

static const struct {
    const char *prefix;
    const char *name;
    bool vague;
} entry_points[] = {
    {"asm_exc_page_fault", "page fault", false},
    {"exc_page_fault", "page fault", false},
    {"do_user_addr_fault", "page fault", false},
    {"do_page_fault", "page fault", false},
    {"handle_mm_fault", "page fault", false},
    {"arch_do_signal", "signal delivery", false},
    {"do_exit", "exit", false},
    {"ret_from_fork", "thread start", true},
    {"schedule", "task switch", true},
    {"entry_SYSCALL", "system call", true},
    {"do_syscall_64", "system call", true},
};

char *kernel_work_name(const char *name, bool *vague)
{
    *vague = false;
    for (size_t i = 0; i < COUNT_OF(system_call_prefixes); i++) {
        if (!starts_with(name, system_call_prefixes[i]))
            continue;
        const char *call = name + strlen(system_call_prefixes[i]);
        /* The compiler adds suffixes such as .cold and .constprop.0. */
        return xasprintf("%.*s (system call)", (int)strcspn(call, "."), call);
    }
    for (size_t i = 0; i < COUNT_OF(entry_points); i++) {
        if (starts_with(name, entry_points[i].prefix)) {
            *vague = entry_points[i].vague;
            return xstrdup(entry_points[i].name);
        }
    }
    return NULL;
}
