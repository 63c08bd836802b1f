#include "report/analysis/call_counts.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/strings.h"
#include "report/analysis/call_estimate.h"

/* Of a function's time, so much must lie beneath the entry that was watched. */
#define LEAST_ENTERED_SHARE 0.9

/* A function with a breakpoint at its start: a native one, or Numba's wrapper of one. */
struct entry {
    struct timed_calls *rows;
    uint32_t callee;     /* the function that it wraps; 0 until that is seen */
    bool is_ambiguous;   /* it stands for the wrappers of two definitions */
    uint64_t beneath;    /* samples */
    uint32_t last_trace; /* that added to them */
};

struct nesting {
    uint32_t function, entry;
};

struct call_counts {
    const struct profile *profile;
    struct kept_time kept;
    struct entry *entries; /* by merged function */
    bool *is_outermost;    /* by frame: not inlined */
    uint64_t *bypassing;   /* by merged function: its samples when called in some other way */
    uint32_t *last_trace;  /* likewise */
    uint32_t trace_number;
    struct {
        struct nesting key;
        uint64_t value; /* the samples that the function paid for beneath the entry */
    } * nested;
};

static uint32_t function_at(const struct profile *profile, uint32_t frame)
{
    return profile->functions[profile->frames[frame].function].merged;
}

struct kept_time kept_time_of(const struct profile *profile, const struct query *query)
{
    struct kept_time kept = {INFINITY, -INFINITY, 0};
    for (uint32_t id = 1; id < arrlenu(profile->intervals); id++) {
        const struct interval_row *interval = &profile->intervals[id];
        if (!query_keeps_interval(query, interval))
            continue;
        kept.start_ns = fmin(kept.start_ns, (double)interval->start_ns);
        kept.end_ns = fmax(kept.end_ns, (double)interval->end_ns);
        kept.last_interval = id;
    }
    return kept;
}

/* Calls are timed at the end of a row. One with no sample has only its interval to go by. */
static double timed_at(const struct profile *profile, const struct calls *calls)
{
    const struct interval_row *interval = &profile->intervals[calls->interval];
    if (!calls->row.ns)
        return ((double)interval->start_ns + (double)interval->end_ns) / 2;
    double last = (double)calls->row.last_ns - (double)calls->row.timed_thread_ns / 2;
    return (double)interval->start_ns + fmax(last, (double)calls->row.first_ns);
}

bool calls_reach_into(const struct profile *profile, const struct calls *calls,
                      struct kept_time kept)
{
    double origin = (double)profile->intervals[calls->interval].start_ns;
    double first = calls->row.ns ? origin + (double)calls->row.first_ns : timed_at(profile, calls);
    double last = calls->row.ns ? origin + (double)calls->row.last_ns : first;
    return first <= kept.end_ns && last >= kept.start_ns;
}

struct call_counts *call_counts_new(const struct profile *profile, const struct query *query)
{
    struct entry *entries = NULL;
    struct kept_time kept = kept_time_of(profile, query);
    array_each (calls, profile->calls) {
        if (!calls_reach_into(profile, calls, kept) ||
            !query_keeps_thread(query, profile, calls->row.thread))
            continue;
        double origin = (double)profile->intervals[calls->interval].start_ns;
        double moment = timed_at(profile, calls);
        entries = entries ?: xcalloc(arrlenu(profile->functions), sizeof(*entries));
        uint32_t frame = profile->locations[calls->row.location].first_frame;
        arrput(
            entries[function_at(profile, frame)].rows,
            ((struct timed_calls){calls->row, origin,
                                  .is_outside = moment < kept.start_ns || moment > kept.end_ns}));
    }
    if (!entries)
        return NULL;
    struct call_counts *counts = xcalloc(1, sizeof(*counts));
    counts->profile = profile;
    counts->kept = kept;
    counts->entries = entries;
    counts->is_outermost = xcalloc(arrlenu(profile->frames), sizeof(bool));
    counts->bypassing = xcalloc(arrlenu(profile->functions), sizeof(*counts->bypassing));
    counts->last_trace = xcalloc(arrlenu(profile->functions), sizeof(*counts->last_trace));
    array_each (location, profile->locations)
        counts->is_outermost[location->first_frame] = true;
    return counts;
}

static bool is_wrapper_of(const struct profile *profile, uint32_t wrapper, uint32_t function)
{
    const struct function_row *outer = &profile->functions[wrapper].row;
    const char *name = profile->functions[function].row.name;
    return outer->role == ROLE_DISPATCH && starts_with(outer->name, name) &&
           starts_with(outer->name + strlen(name), " [");
}

void call_counts_add_trace(struct call_counts *counts, const struct trace *trace)
{
    uint64_t cpu = cost_cpu(&trace->cost);
    if (!counts || !cpu)
        return;
    const struct profile *profile = counts->profile;
    uint32_t number = ++counts->trace_number, caller = 0;
    bool is_called = false; /* as opposed to run by a worker of a parallel loop */
    for (size_t i = 0; i < trace->depth; i++) {
        uint32_t function = function_at(profile, trace->frames[i]);
        struct entry *entry = &counts->entries[function], *above = &counts->entries[caller];
        bool is_entered = entry->rows && counts->is_outermost[trace->frames[i]];
        bool is_wrapped = above->rows && is_wrapper_of(profile, caller, function);
        if (is_entered && entry->last_trace != number) {
            entry->beneath += cpu;
            entry->last_trace = number;
            if (i < trace->user_depth && !trace->interrupt) {
                struct nesting key = {function_at(profile, trace->frames[trace->user_depth - 1]),
                                      function};
                uint64_t samples = hmget(counts->nested, key) + cpu;
                hmput(counts->nested, key, samples);
            }
        }
        if (is_wrapped) {
            above->is_ambiguous |= above->callee && above->callee != function;
            above->callee = function;
        }
        if (counts->last_trace[function] != number && is_called && !is_entered && !is_wrapped &&
            !trace->interrupt)
            counts->bypassing[function] += cpu;
        counts->last_trace[function] = number;
        const struct function_row *row = &profile->functions[function].row;
        is_called |= row->role == ROLE_DISPATCH || profile->frames[trace->frames[i]].user;
        caller = function;
    }
}

/* The time between two moments that was recorded: a directory of recordings may have gaps. */
static double recorded_ns(const struct profile *profile, double from, double to)
{
    double sum = 0;
    array_each (interval, profile->intervals)
        sum += fmax(0, fmin(to, (double)interval->end_ns) - fmax(from, (double)interval->start_ns));
    return sum;
}

static struct call_tally count_calls(const struct call_counts *counts, const struct entry *entry,
                                     uint64_t total)
{
    const struct profile *profile = counts->profile;
    double period_ns = (double)NS_PER_S / profile->capture.hz;
    struct call_estimate estimate =
        call_estimate(entry->rows, (double)entry->beneath * period_ns, period_ns);
    struct call_tally calls = {.are_tiny = estimate.are_tiny};
    double span_ns = recorded_ns(profile, fmax(estimate.start_ns, counts->kept.start_ns),
                                 fmin(estimate.end_ns, counts->kept.end_ns));
    if (estimate.count > 0 && span_ns > 0) {
        calls.count = estimate.count;
        calls.error = estimate.error;
        calls.inferred = estimate.inferred;
        calls.per_s = estimate.count * NS_PER_S / span_ns;
        calls.each_s = (double)total / profile->capture.hz / estimate.count;
    }
    return calls;
}

static void find_pacers(const struct call_counts *counts, struct function_tally *functions)
{
    map_each (nested, counts->nested) {
        struct function_tally *function = &functions[nested->key.function];
        uint32_t id = counts->entries[nested->key.entry].callee ?: nested->key.entry;
        uint32_t *pacer = &function->calls.pacer;
        if (functions[id].calls.count > 0 &&
            (double)nested->value >= LEAST_ENTERED_SHARE * (double)cost_cpu(&function->cost) &&
            (!*pacer || functions[id].total < functions[*pacer].total))
            *pacer = id;
    }
}

void call_counts_finish(struct call_counts *counts, struct function_tally *functions)
{
    if (!counts)
        return;
    for (size_t id = 0; id < arrlenu(counts->profile->functions); id++) {
        struct entry *entry = &counts->entries[id];
        struct function_tally *function = &functions[entry->callee ?: id];
        double entered = (double)function->total - (double)counts->bypassing[function->function];
        if (entry->rows && !entry->is_ambiguous && function->total &&
            entered >= LEAST_ENTERED_SHARE * (double)function->total)
            function->calls = count_calls(counts, entry, function->total);
        arrfree(entry->rows);
    }
    find_pacers(counts, functions);
    hmfree(counts->nested);
    free(counts->entries);
    free(counts->is_outermost);
    free(counts->bypassing);
    free(counts->last_trace);
    free(counts);
}
