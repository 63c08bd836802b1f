#include "report/history/trim.h"

#include <stdio.h>

#include "base/containers.h"
#include "report/analysis/call_counts.h"
#include "report/analysis/traces.h"
#include "report/numba/compilations.h"
#include "report/programs/names.h"

#define LEFT_OUT "…"

struct choice {
    const struct profile *profile;
    bool *samples;
};

/* Keeps the items of an stb_ds array for which `condition` holds of `item`. */
#define KEEP_IF(array, item, condition)                                                            \
    do {                                                                                           \
        size_t count_kept = 0;                                                                     \
        array_each (item, array)                                                                   \
            if (condition)                                                                         \
                (array)[count_kept++] = *(item);                                                   \
        if (array)                                                                                 \
            arrsetlen(array, count_kept);                                                          \
    } while (0)

static const char *own(struct profile *profile, char *text)
{
    arrput(profile->owned, text);
    return text;
}

static void choose_trace(const struct trace *trace, void *context)
{
    struct choice *choice = context;
    for (size_t i = 0; i < trace->sample_count; i++)
        choice->samples[trace->samples[i] - choice->profile->samples] = true;
}

static void cut_samples(struct profile *profile, const struct query *query)
{
    struct choice choice = {profile, xcalloc(arrlenu(profile->samples), sizeof(bool))};
    traces_visit(profile, query, choose_trace, &choice);
    KEEP_IF(profile->samples, sample, choice.samples[sample - profile->samples]);
    free(choice.samples);
}

/* A process that did not run still holds memory, but no filter on stacks can have chosen it. */
static void cut_usage(struct profile *profile, const struct query *query)
{
    bool *processes = xcalloc(arrlenu(profile->processes), sizeof(*processes));
    bool *containers = xcalloc(arrlenu(profile->containers), sizeof(*containers));
    bool by_stack = query_needs_stacks(query);
    bool all = !by_stack && !query->pids && !query->threads && !query->containers;
    array_each (sample, profile->samples)
        processes[profile->threads[sample->row.thread].process] = true;
    for (uint32_t id = 1; !by_stack && id < arrlenu(profile->threads); id++)
        processes[profile->threads[id].process] |= query_keeps_thread(query, profile, id);
    for (size_t id = 0; id < arrlenu(profile->processes); id++)
        containers[profile->processes[id].container] |= processes[id];
    KEEP_IF(profile->usages, usage,
            (all || processes[usage->row.process]) &&
                query_keeps_interval(query, &profile->intervals[usage->interval]));
    KEEP_IF(profile->throttlings, row,
            (all || containers[row->container]) &&
                query_keeps_interval(query, &profile->intervals[row->interval]));
    free(processes);
    free(containers);
}

/* A function that no sample has any more must not stay by its calls. */
static void cut_calls(struct profile *profile, const struct query *query)
{
    struct calls *all = profile->calls;
    profile->calls = NULL;
    struct kept_rows kept = kept_rows_of(profile);
    struct kept_time time = kept_time_of(profile, query);
    KEEP_IF(all, calls,
            kept.threads[calls->row.thread] &&
                kept.functions[profile->frames[profile->locations[calls->row.location].first_frame]
                                   .function] &&
                calls_reach_into(profile, calls, time));
    array_each (calls, all) {
        const struct interval_row *own = &profile->intervals[calls->interval];
        if (query_keeps_interval(query, own))
            continue;
        uint64_t later = own->start_ns - profile->intervals[time.last_interval].start_ns;
        calls->row.first_ns = (int64_t)((uint64_t)calls->row.first_ns + later);
        calls->row.last_ns = (int64_t)((uint64_t)calls->row.last_ns + later);
        calls->interval = time.last_interval;
    }
    profile->calls = all;
    kept_rows_clear(&kept);
}

static void cut_compilations(struct profile *profile, const struct query *query)
{
    bool *kept = compilations_choose(profile, query);
    KEEP_IF(profile->compilations, row, kept[row - profile->compilations]);
    free(kept);
}

struct chosen_holder {
    uint64_t key; /* its thread and stack */
    bool value;
};

static uint64_t holder_key(uint32_t thread, uint32_t stack)
{
    return (uint64_t)thread << 32 | stack;
}

static void choose_holders(const struct trace *trace, void *context)
{
    struct chosen_holder **chosen = context;
    for (size_t i = 0; i < trace->sample_count; i++)
        hmput(*chosen, holder_key(trace->samples[i]->row.thread, trace->samples[i]->row.stack),
              true);
}

/* A holder may change its row of threads. One that is dropped must still replace that before it. */
static void cut_holdings(struct footprint *footprint, struct chosen_holder *chosen,
                         struct chosen_holder **standing)
{
    size_t count = 0;
    array_each (row, footprint->holdings) {
        uint64_t number = holder_key(footprint->row.process, row->holder);
        bool is_chosen = hmget(chosen, holder_key(row->thread, row->stack));
        if (is_chosen || hmget(*standing, number))
            footprint->holdings[count++] =
                is_chosen ? *row : (struct holding_row){.holder = row->holder};
        hmput(*standing, number, is_chosen);
    }
    if (footprint->holdings)
        arrsetlen(footprint->holdings, count);
}

static void cut_memory(struct profile *profile, const struct query *query)
{
    bool *intervals = query_intervals(query, profile);
    bool *processes = xcalloc(arrlenu(profile->processes), sizeof(*processes));
    footprints_cut(profile, intervals);
    struct holders holders = holders_find(profile, intervals);
    struct chosen_holder *chosen = NULL, *standing = NULL;
    traces_visit_holders(profile, query, &holders, choose_holders, &chosen);
    holders_clear(&holders);
    map_each (entry, chosen)
        processes[profile->threads[entry->key >> 32].process] = true;
    array_each (footprint, profile->footprints) {
        if (processes[footprint->row.process])
            cut_holdings(footprint, chosen, &standing);
        else
            arrfree(footprint->holdings);
    }
    KEEP_IF(profile->footprints, footprint, processes[footprint->row.process]);
    hmfree(chosen);
    hmfree(standing);
    free(processes);
    free(intervals);
}

static void cut_intervals(struct profile *profile, const struct query *query)
{
    uint32_t *ids = xcalloc(arrlenu(profile->intervals), sizeof(*ids)), count = 1;
    for (size_t id = 1; id < arrlenu(profile->intervals); id++)
        if (query_keeps_interval(query, &profile->intervals[id]))
            profile->intervals[ids[id] = count++] = profile->intervals[id];
    arrsetlen(profile->intervals, count);
    array_each (sample, profile->samples)
        sample->interval = ids[sample->interval];
    array_each (usage, profile->usages)
        usage->interval = ids[usage->interval];
    array_each (row, profile->throttlings)
        row->interval = ids[row->interval];
    array_each (calls, profile->calls)
        calls->interval = ids[calls->interval];
    array_each (row, profile->compilations)
        row->interval = ids[row->interval];
    array_each (footprint, profile->footprints)
        footprint->interval = ids[footprint->interval];
    free(ids);
}

/* Rows without samples give a renamed thread its last name, and tie usage to the filters. */
static void keep_more_threads(const struct profile *profile, const struct query *query,
                              struct kept_rows *kept)
{
    struct {
        uint64_t key; /* a process and a thread id */
        bool value;
    } *sampled = NULL;
    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t id = 1; id < arrlenu(profile->threads); id++) {
            const struct thread_row *row = &profile->threads[id];
            uint64_t key = (uint64_t)row->process << 32 | (uint32_t)row->tid;
            if (pass == 0 && kept->threads[id])
                hmput(sampled, key, true);
            else if (pass == 1 && kept->processes[row->process])
                kept->threads[id] = hmget(sampled, key) || query_keeps_thread(query, profile, id);
        }
    }
    hmfree(sampled);
}

/* What a note's subject may name. */
struct presence {
    struct {
        int32_t key;
        bool value;
    } * pids;
    struct {
        const char *key;
        bool value;
    } * names;
};

static struct presence find_presence(const struct profile *profile, const struct kept_rows *kept)
{
    struct presence presence = {0};
    for (size_t id = 1; id < arrlenu(profile->processes); id++)
        if (kept->processes[id])
            hmput(presence.pids, profile->processes[id].pid, true);
    for (size_t id = 1; id < arrlenu(profile->sources); id++)
        if (kept->sources[id])
            shput(presence.names, profile->sources[id].path, true);
    for (size_t id = 0; id < arrlenu(profile->functions); id++) {
        const struct function_row *row = &profile->functions[id].row;
        if (kept->functions[id])
            shput(presence.names, row->name, true);
        if (kept->functions[id] && row->object)
            shput(presence.names, row->object, true);
    }
    return presence;
}

static bool is_present(struct presence *presence, const struct note_subject *subject)
{
    return (!subject->pid || hmget(presence->pids, subject->pid)) &&
           (!subject->name || shget(presence->names, subject->name));
}

/* Notes list files and functions as " NAME," or " NAME(SIGNATURE).". The caller frees the result.
 */
static char *without_name(const char *message, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = message; length && (at = strstr(at, name)); at++) {
        const char *end = at + length;
        for (int open = *end == '('; open && *++end;)
            if (!(open += (*end == '(') - (*end == ')')))
                end++;
        bool is_whole = strchr(",;: ", *end) || (*end == '.' && strchr(" ", end[1]));
        if (at > message && at[-1] == ' ' && is_whole)
            return xasprintf("%.*s" LEFT_OUT "%s", (int)(at - message), message, end);
    }
    return NULL;
}

/* One note may be about several programs. It stays for those that do, and names no other. */
static void cut_notes(struct profile *profile, const struct kept_rows *kept)
{
    struct presence presence = find_presence(profile, kept);
    size_t count = arrlenu(profile->notes) + 1;
    bool *has_subject = xcalloc(count, sizeof(bool)), *applies = xcalloc(count, sizeof(bool));
    array_each (subject, profile->note_subjects) {
        struct note *note = &profile->notes[subject->note - 1];
        has_subject[subject->note] = true;
        applies[subject->note] |= is_present(&presence, subject);
        bool is_gone = subject->name && !shget(presence.names, subject->name);
        char *message = is_gone ? without_name(note->message, subject->name) : NULL;
        if (message)
            note->message = own(profile, message);
    }
    uint32_t *ids = xcalloc(count, sizeof(*ids)), last = 0;
    for (size_t id = 1; id < count; id++)
        ids[id] = applies[id] || !has_subject[id] ? ++last : 0;
    KEEP_IF(profile->notes, note, ids[note - profile->notes + 1]);
    KEEP_IF(profile->note_subjects, subject, is_present(&presence, subject));
    array_each (subject, profile->note_subjects)
        subject->note = ids[subject->note];
    free(ids);
    free(has_subject);
    free(applies);
    hmfree(presence.pids);
    shfree(presence.names);
}

static bool title_is_a_command(const struct capture_row *capture)
{
    const char *after_count = capture->title + strspn(capture->title, "0123456789");
    return !capture->wide && strcmp(after_count, " processes") != 0;
}

/* The title must not give away the command of a process that is gone. */
static void cut_title(struct profile *profile, const struct query *query,
                      const struct kept_rows *kept)
{
    if (!title_is_a_command(&profile->capture) || arrlen(profile->processes) < 2 ||
        !(query->pids || query->threads || query->containers || query_needs_stacks(query)))
        return;
    const char *first = NULL;
    bool is_any_gone = false;
    for (size_t id = 1; id < arrlenu(profile->processes); id++) {
        const char *command = profile->processes[id].command;
        if (kept->processes[id] && strcmp(command, profile->capture.title) == 0)
            return;
        first = first ?: kept->processes[id] ? command : NULL;
        is_any_gone |= !kept->processes[id];
    }
    if (is_any_gone)
        profile->capture.title = first ?: "";
}

static void cut_source(struct profile *profile)
{
    static const struct note note = {
        .code = "source_left_out",
        .message = "This recording was trimmed with --no-source, so it has no text of lines, no "
                   "machine code and no arguments."};
    array_each (source, profile->sources)
        *source = (struct source_row){.path = source->path};
    array_each (location, profile->locations)
        location->row.code = 0;
    array_each (process, profile->processes) {
        process->command = own(profile, program_name(process->command));
        process->title = NULL;
    }
    if (title_is_a_command(&profile->capture))
        profile->capture.title = own(profile, program_name(profile->capture.title));
    arrput(profile->notes, note);
}

struct kept_rows trim_profile(struct profile *profile, const struct query *query,
                              bool without_source)
{
    cut_memory(profile, query); /* first, as samples tell whose code is whose */
    cut_samples(profile, query);
    cut_usage(profile, query);
    cut_calls(profile, query);
    cut_compilations(profile, query);
    cut_intervals(profile, query);
    if (without_source)
        cut_source(profile);
    struct kept_rows kept = kept_rows_of(profile);
    keep_more_threads(profile, query, &kept);
    cut_notes(profile, &kept);
    cut_title(profile, query, &kept);
    profile_cut_texts(profile, &kept, TEXT_OF_FUNCTIONS);
    profile->capture.categories = query->categories;
    profile->capture.filters = (query->pids ? FILTER_PID : 0) |
                               (query->threads ? FILTER_THREAD : 0) |
                               (query->containers ? FILTER_CONTAINER : 0) |
                               (query->functions || query->files ? FILTER_STACK : 0);
    return kept;
}

void trim_recall(const struct profile *profile, struct query *query)
{
    unsigned filters = profile->capture.filters;
    if ((filters & FILTER_PID) && !query->pids)
        array_each (process, profile->processes)
            arrput(query->pids, process->pid);
    if ((filters & FILTER_THREAD) && !query->threads)
        arrput(query->threads, "*");
    if ((filters & FILTER_CONTAINER) && !query->containers)
        arrput(query->containers, "*");
    if ((filters & FILTER_STACK) && !query->functions)
        arrput(query->functions, "*");
    if (!query->categories)
        query->categories = profile->capture.categories;
}
