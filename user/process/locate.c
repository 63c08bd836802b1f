#include "process/locate.h"

#include "base/clock.h"
#include "process/jit_code.h"
#include "process/mapped_file.h"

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
