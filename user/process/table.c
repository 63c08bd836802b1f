#include "process/table.h"

#include <errno.h>
#include <signal.h>

#include "base/bisect.h"
#include "base/clock.h"
#include "base/containers.h"
#include "process/lifetime.h"

struct process_table {
    const struct process_context *context;
    bool follows_all;
    struct {
        int key;
        struct process *value; /* the latest to have that pid */
    } * by_pid;
    uint32_t last_serial;
};

struct process_table *process_table_new(const struct process_context *context, bool follows_all)
{
    struct process_table *table = xcalloc(1, sizeof(*table));
    table->context = context;
    table->follows_all = follows_all;
    return table;
}

struct process **process_table_all(struct process_table *table)
{
    struct process **all = NULL;
    map_each (entry, table->by_pid) {
        for (struct process *process = entry->value; process; process = process->earlier)
            arrput(all, process);
    }
    return all;
}

void process_table_free(struct process_table *table)
{
    if (!table)
        return;
    struct process **all = process_table_all(table);
    array_each (process, all)
        process_free(*process);
    arrfree(all);
    hmfree(table->by_pid);
    free(table);
}

static void end_latest(struct process_table *table, int pid, uint64_t time_ns)
{
    struct process *latest = hmget(table->by_pid, pid);
    if (latest && !latest->ended_ns)
        latest->ended_ns = time_ns;
}

static struct process *add(struct process_table *table, int pid, uint64_t time_ns)
{
    struct process *process = process_new(table->context, pid, ++table->last_serial);
    end_latest(table, pid, time_ns);
    process->born_ns = time_ns;
    process->earlier = hmget(table->by_pid, pid);
    hmput(table->by_pid, pid, process);
    return process;
}

struct process *process_table_find(struct process_table *table, int pid, uint64_t time_ns)
{
    struct process *process = hmget(table->by_pid, pid);
    while (process && process->earlier && process->born_ns > time_ns)
        process = process->earlier;
    return process;
}

struct process *process_table_get(struct process_table *table, int pid, uint64_t time_ns)
{
    struct process *process = process_table_find(table, pid, time_ns);
    if (!process) {
        process = add(table, pid, 0);
        process_list_mappings(process);
    }
    return process;
}

/* Returns whether that has just told its container. */
static bool inspect_sampled(struct process *process, uint64_t cgroups)
{
    if (process->inspected && process->memory < 0 && cgroups != process->read_in) {
        process->inspected = false; /* it was outside the scope until now */
        process_list_mappings(process);
    } else if (process->inspected) {
        return false;
    }
    process_inspect(process);
    return process->inspected && process->found_container;
}

/* /proc knows more hierarchies than a sample does, but only while the process is there. */
static bool find_container(struct process *process, const struct sample_record *sample,
                           struct container **container)
{
    struct container_table *containers = process->context->containers;
    return (sample->native_words && process_find_container(process, container)) ||
           (containers && container_table_get_sampled(containers, sample, container));
}

struct process *process_table_sampled(struct process_table *table, struct process *process,
                                      const struct sample_record *sample)
{
    /* Without a user stack it is exiting, or exec has not yet set its arguments. */
    bool is_placed = sample->native_words && inspect_sampled(process, sample->cgroups);
    struct container *container;
    if (!is_placed && sample->cgroups != process->cgroups &&
        find_container(process, sample, &container)) {
        if (process->cgroups && container != process->container && !process->ended_ns) {
            struct process *before = process;
            process = add(table, before->identity.pid, sample->time_ns);
            process_inherit(process, before, false);
            process->may_have_ended = before->may_have_ended;
            if (sample->native_words)
                process_inspect(process);
        }
        process_set_container(process, container);
    }
    process->cgroups = sample->cgroups;
    if (sample->native_words)
        process->read_in = sample->cgroups;
    if (process->container && sample->event <= EVENT_SYS)
        process->container->sampled_ns = sample->time_ns;
    return process;
}

void process_table_introduce(struct process_table *table, struct process *process, const char *name,
                             struct process_identity **identities)
{
    while (process && !process->recorded) {
        if (process->inspected)
            process_read_command(process);
        process_inspect(process);
        process->recorded = true;
        struct process_identity identity = process_identify(process, name);
        size_t place = bisect(i, arrlenu(*identities), (*identities)[i].serial < identity.serial);
        arrins(*identities, place, identity);

        struct process *next = hmget(table->by_pid, process->identity.pid);
        while (next && next->earlier != process)
            next = next->earlier;
        process = next && next->was_executed ? next : NULL;
    }
}

static struct process *find_running(struct process_table *table, int pid)
{
    struct process *process = hmget(table->by_pid, pid);
    return process && !process->ended_ns ? process : NULL;
}

void process_table_forked(struct process_table *table, int parent_pid, int child, uint64_t time_ns)
{
    struct process *parent = find_running(table, parent_pid);
    if (!parent && table->follows_all && parent_pid)
        parent = process_table_get(table, parent_pid, time_ns);
    if (parent)
        process_inherit(add(table, child, time_ns), parent, false);
    else if (table->follows_all)
        add(table, child, time_ns);
    else
        end_latest(table, child, time_ns);
}

void process_table_executed(struct process_table *table, int pid, const char *name,
                            uint64_t time_ns)
{
    struct process *before = find_running(table, pid);
    if (!before && !table->follows_all)
        return;
    struct process *process = add(table, pid, time_ns);
    process->identity.command = xstrdup(name);
    process->was_executed = true;
    process->started_ns = clock_ns(CLOCK_REALTIME) - (monotonic_ns() - time_ns);
    process->listed_ns = time_ns; /* every mapping from here on is reported */
    if (before) {
        process_forget_next_command(before, time_ns);
        process_inherit(process, before, true);
    }
}

void process_table_thread_exited(struct process_table *table, int pid)
{
    struct process *process = find_running(table, pid);
    if (process)
        process->may_have_ended = true;
}

void process_table_mapped(struct process_table *table, int pid, const struct mapping *mapping)
{
    struct process *process = find_running(table, pid);
    if (process)
        process_add_mapping(process, mapping);
}

void process_table_missed_events(struct process_table *table)
{
    map_each (entry, table->by_pid) {
        entry->value->may_have_ended = true;
        process_list_mappings(entry->value);
    }
}

/* A process outlives any one of its threads, even the first, so only its pid going proves it. */
static void check_for_end(struct process *process)
{
    if (process->may_have_ended && !process->ended_ns && kill(process->identity.pid, 0) &&
        errno == ESRCH)
        process->ended_ns = monotonic_ns();
}

void process_table_sweep(struct process_table *table, uint64_t time_ns,
                         void (*forget)(void *context, struct process *process), void *context)
{
    for (ptrdiff_t i = hmlen(table->by_pid) - 1; i >= 0; i--) {
        check_for_end(table->by_pid[i].value);
        for (struct process **link = &table->by_pid[i].value; *link;) {
            struct process *process = *link;
            if (process->ended_ns && process->ended_ns < time_ns) {
                *link = process->earlier;
                forget(context, process);
                process_free(process);
            } else {
                mappings_forget_hidden(&process->mappings);
                link = &process->earlier;
            }
        }
        if (!table->by_pid[i].value)
            (void)hmdel(table->by_pid, table->by_pid[i].key);
    }
}
