#include "report/analysis/query.h"

#include <stdio.h>

#include "base/containers.h"
#include "base/glob.h"
#include "base/strings.h"

bool query_has_filter(const struct query *query)
{
    return query->pids || query->threads || query->containers || query->functions || query->files ||
           query->categories || query->has_since || query->has_until;
}

bool query_needs_stacks(const struct query *query)
{
    return query->functions || query->files || query->categories;
}

bool query_keeps_interval(const struct query *query, const struct interval_row *interval)
{
    int64_t middle = (int64_t)((interval->start_ns + interval->end_ns) / 2);
    return (!query->has_since || middle >= query->since_ns) &&
           (!query->has_until || middle < query->until_ns);
}

bool *query_intervals(const struct query *query, const struct profile *profile)
{
    bool *kept = xcalloc(arrlenu(profile->intervals), sizeof(*kept));
    for (size_t id = 1; id < arrlenu(profile->intervals); id++)
        kept[id] = query_keeps_interval(query, &profile->intervals[id]);
    return kept;
}

struct holders query_holders(const struct query *query, const struct profile *profile)
{
    bool *intervals = query_intervals(query, profile);
    struct holders holders = holders_find(profile, intervals);
    free(intervals);
    return holders;
}

static bool any_matches(const char **globs, const char *text)
{
    array_each (glob, globs)
        if (glob_matches(*glob, text))
            return true;
    return false;
}

static bool matches_tail(const char *glob, const char *text, char separator)
{
    enum {
        MOST_PARTS = 64
    };
    for (int part = 0; text && part < MOST_PARTS; part++) {
        if (glob_matches(glob, text))
            return true;
        text = strchr(text, separator);
        text = text ? text + 1 : NULL;
    }
    return false;
}

static bool keeps_pid(const struct query *query, int32_t pid)
{
    array_each (wanted, query->pids)
        if (*wanted == pid)
            return true;
    return !query->pids;
}

/* Runtimes name a cgroup ID, or RUNTIME-ID.scope. */
static bool has_id(const char *cgroup, const char *id)
{
    const char *name = path_name(cgroup), *dash = strrchr(name, '-');
    size_t length = strlen(id);
    return length >= 4 && strspn(id, "0123456789abcdef") == length &&
           starts_with(dash ? dash + 1 : name, id);
}

static bool keeps_container(const struct query *query, const struct container_row *container)
{
    array_each (wanted, query->containers)
        if (glob_matches(*wanted, container->name) || glob_matches(*wanted, container->cgroup) ||
            has_id(container->cgroup, *wanted))
            return true;
    return !query->containers;
}

bool query_keeps_thread(const struct query *query, const struct profile *profile, uint32_t thread)
{
    const struct thread_row *row = &profile->threads[thread];
    const struct process_row *process = &profile->processes[row->process];
    char tid[16];
    snprintf(tid, sizeof(tid), "%d", row->tid);
    return keeps_pid(query, process->pid) &&
           keeps_container(query, &profile->containers[process->container]) &&
           (!query->threads || any_matches(query->threads, tid) ||
            any_matches(query->threads, row->name) ||
            any_matches(query->threads, thread_name(row)));
}

bool query_matches_function(const struct query *query, const struct function_row *function)
{
    char *whole =
        function->signature ? xasprintf("%s(%s)", function->name, function->signature) : NULL;
    bool found = false;
    array_each (glob, query->functions)
        found |= matches_tail(*glob, whole && strchr(*glob, '(') ? whole : function->name, '.');
    free(whole);
    return found;
}

bool query_matches_file(const struct query *query, const char *path)
{
    array_each (glob, query->files)
        if (matches_tail(*glob, path, '/'))
            return true;
    return false;
}

static const char **copy_list(const char **list)
{
    const char **copy = NULL;
    array_each (item, list)
        arrput(copy, *item);
    return copy;
}

struct query query_copy(const struct query *query)
{
    struct query copy = *query;
    copy.pids = NULL;
    array_each (pid, query->pids)
        arrput(copy.pids, *pid);
    copy.threads = copy_list(query->threads);
    copy.containers = copy_list(query->containers);
    copy.functions = copy_list(query->functions);
    copy.files = copy_list(query->files);
    copy.mine = copy_list(query->mine);
    return copy;
}

void query_clear(struct query *query)
{
    arrfree(query->pids);
    arrfree(query->threads);
    arrfree(query->containers);
    arrfree(query->functions);
    arrfree(query->files);
    arrfree(query->mine);
}
