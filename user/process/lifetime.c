#include "process/lifetime.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "process/jit_code.h"
#include "process/python.h"

struct process *process_new(const struct process_context *context, int pid, uint32_t serial)
{
    struct process *process = xcalloc(1, sizeof(*process));
    process->identity = (struct process_identity){.serial = serial, .pid = pid, .ns_pid = pid};
    process->context = context;
    process->memory = -1;
    return process;
}

void process_free(struct process *process)
{
    jit_code_free(process->jit);
    python_release(process->python);
    mappings_clear(&process->mappings);
    container_release(process->container);
    broker_release_vantage(process->context->broker, process->vantage);
    if (process->memory >= 0)
        close(process->memory);
    free(process->identity.command);
    free(process->identity.title);
    free(process->former_command);
    free(process);
}

void process_inherit(struct process *process, struct process *parent, bool is_exec)
{
    /* The parent's root, user and container stand in if the process ends before it is read. */
    if (!is_exec || !parent->vantage)
        process_inspect(parent);
    process->vantage = broker_keep_vantage(process->context->broker, parent->vantage);
    process->uid = parent->uid;
    process->container = container_use(parent->container);
    if (is_exec) {
        process->identity.ns_pid = parent->identity.ns_pid;
        return;
    }
    process->started_ns = parent->started_ns;
    process->listed_ns = parent->memory < 0 && !parent->vantage ? 0 : parent->listed_ns;
    process->identity.command = xstrdup(parent->identity.command);
    process->has_own_command = parent->has_own_command;
    mappings_copy(&process->mappings, &parent->mappings);
    process->jit = jit_code_inherit(parent->jit);
}

void process_add_mapping(struct process *process, const struct mapping *mapping)
{
    if (mappings_add(&process->mappings, mapping))
        process->layout_changes++;
    jit_code_mapping_added(process, mapping->start, mapping->end);
}
