#include "report/numba/compilations.h"

#include "base/containers.h"
#include "base/sort.h"
#include "report/reading/project.h"

static const struct {
    const char *reason, *cure;
} hitches[HITCH_LAST + 1] = {
    [HITCH_NO_FILE] = {"its source is in no file", "move it into a module"},
    [HITCH_FUNCTION_ARGUMENT] = {"an argument is a compiled function",
                                 "call that function by its name, and do not pass it"},
    [HITCH_JITCLASS] = {"an argument is an instance of a jitclass",
                        "pass its arrays and numbers, or a named tuple"},
    [HITCH_CLOSURE] = {"it is a closure over a compiled function",
                       "call that function by a global name"},
    [HITCH_ADDRESSES] = {"its code holds an address, as of a large global array or a C function",
                         "pass that as an argument"},
    [HITCH_LIFTED] = {"it is compiled in object mode", "compile it with njit"},
    [HITCH_EMPTY] = {"nothing was cached for it yet", NULL},
    [HITCH_EDITED] = {"its file, or Numba, has changed since it was cached", NULL},
    [HITCH_NEW_SIGNATURE] = {"the cache had it only for other types or closed-over values", NULL},
    [HITCH_OTHER_CPU] = {"the cache had it only for another kind of CPU", NULL},
};

const char *cache_use_name(enum cache_use use)
{
    return use == CACHE_HIT ? "hit" : use == CACHE_MISS ? "miss" : "off";
}

bool hitch_is_lasting(enum cache_hitch hitch)
{
    return hitches[hitch].cure != NULL;
}

const char *hitch_reason(enum cache_hitch hitch)
{
    return hitches[hitch].reason;
}

const char *hitch_cure(enum cache_hitch hitch)
{
    return hitches[hitch].cure;
}

bool *compilations_choose(const struct profile *profile, const struct query *query)
{
    bool *kept = xcalloc(arrlenu(profile->compilations), sizeof(*kept));
    bool *processes = xcalloc(arrlenu(profile->processes), sizeof(*processes));
    for (uint32_t id = 1; profile->compilations && id < arrlenu(profile->threads); id++)
        processes[profile->threads[id].process] |= query_keeps_thread(query, profile, id);
    array_each (each, profile->compilations) {
        struct function_row function = {.name = each->row.name, .signature = each->row.signature};
        kept[each - profile->compilations] =
            processes[each->row.process] &&
            query_keeps_interval(query, &profile->intervals[each->interval]) &&
            (!query->categories || (query->categories & 1U << CATEGORY_COMPILE)) &&
            (!query->functions || query_matches_function(query, &function)) &&
            (!query->files || query_matches_file(query, each->row.path));
    }
    free(processes);
    return kept;
}

static int compare_kinds(const struct compilation_row *a, const struct compilation_row *b)
{
    return strcmp(a->name, b->name)              ?: strcmp(a->signature, b->signature)
                                                 ?: strcmp(a->path, b->path)
                                                 ?: descending(a->line, b->line)
                                                 ?: descending(a->cache, b->cache);
}

static int compare_rows(const void *left, const void *right)
{
    const struct compilation_row *a = left, *b = right;
    return compare_kinds(a, b) ?: descending(a->process, b->process);
}

static int compare_times(const void *left, const void *right)
{
    const struct compiled *a = left, *b = right;
    return descending(a->row.ns, b->row.ns) ?: compare_kinds(&a->row, &b->row);
}

static void add_row(struct compiled *sum, const struct compilation_row *row)
{
    sum->count++;
    if (__builtin_add_overflow(sum->row.ns, row->ns, &sum->row.ns))
        sum->row.ns = UINT64_MAX;
    sum->row.is_callee &= row->is_callee;
    if (hitch_is_lasting(row->hitch))
        sum->row.hitch = row->hitch;
    if (!sum->processes || arrlast(sum->processes) != row->process)
        arrput(sum->processes, row->process);
}

struct compiled *compilations_add_up(const struct profile *profile, const struct query *query)
{
    if (!profile->compilations)
        return NULL;
    bool *kept = compilations_choose(profile, query);
    struct compilation_row *rows = NULL;
    array_each (each, profile->compilations)
        if (kept[each - profile->compilations])
            arrput(rows, each->row);
    SORT(rows, compare_rows);
    struct project *project = project_new(profile, query->mine);
    struct compiled *all = NULL;
    array_each (row, rows) {
        if (!all || compare_kinds(&arrlast(all).row, row)) {
            struct compiled sum = {*row, .is_projects = project_has_function(project, row->process,
                                                                             row->name, row->path)};
            sum.row.ns = 0;
            arrput(all, sum);
        }
        add_row(&arrlast(all), row);
    }
    SORT(all, compare_times);
    project_free(project);
    arrfree(rows);
    free(kept);
    return all;
}

void compilations_free(struct compiled *all)
{
    array_each (each, all)
        arrfree(each->processes);
    arrfree(all);
}
