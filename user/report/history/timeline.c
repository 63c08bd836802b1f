#include "report/history/timeline.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/sort.h"
#include "profile/digest.h"
#include "report/analysis/moment.h"
#include "report/analysis/traces.h"
#include "report/programs/names.h"
#include "report/programs/programs.h"

#define SECOND ((int64_t)NS_PER_S)
#define LONGEST_BY_SECONDS (3 * 3600 * SECOND)
#define SEAM_NS (SECOND / 2)          /* between two recordings, which is no gap */
#define LATEST_NS (INT64_MAX / 4 * 3) /* leaves room for sums; only damage goes beyond it */

/* One program in one container. */
struct source_of_load {
    char *key;
    char *container, *program;
};

struct cell_key {
    int64_t start_ns;
    uint64_t source; /* from 1; 0 for wall time */
};

struct cell_entry {
    struct cell_key key;
    double value;
};

struct timeline_draft {
    struct source_of_load *sources;
    struct cell_entry *cells;
    struct {
        uint64_t key;
    } * intervals;
};

/* One recording as it is being added. */
struct addition {
    struct timeline *timeline;
    const struct profile *profile;
    int64_t *grains;              /* by interval: where its cells start; -1 to skip it */
    uint32_t *standing, *sources; /* by process; a source is 0 until it is needed */
};

static struct timeline *timeline_new(int64_t origin_ns, int64_t length_ns)
{
    struct timeline *timeline = xcalloc(1, sizeof(*timeline));
    timeline->origin_ns = MIN(origin_ns, LATEST_NS);
    timeline->grain_ns = length_ns <= LONGEST_BY_SECONDS ? SECOND : 60 * SECOND;
    timeline->draft = xcalloc(1, sizeof(*timeline->draft));
    sh_new_arena(timeline->draft->sources);
    return timeline;
}

static void add_seconds(struct timeline_draft *draft, struct cell_key key, double seconds)
{
    struct cell_entry *cell = hmgetp_null(draft->cells, key);
    if (cell)
        cell->value += seconds;
    else
        hmput(draft->cells, key, seconds);
}

static void add_recorded(struct span **recorded, struct span span)
{
    struct span *last = *recorded ? &arrlast(*recorded) : NULL;
    if (last && span.start_ns >= last->start_ns && span.start_ns <= last->end_ns + SEAM_NS)
        last->end_ns = MAX(last->end_ns, span.end_ns);
    else
        arrput(*recorded, span);
}

/* Returns where its cells start, or -1 if it came from a copy of a recording. */
static int64_t add_interval(struct timeline *timeline, const struct capture_row *capture,
                            const struct interval_row *interval)
{
    struct span span = {(int64_t)MIN(capture->started_at_ns + interval->start_ns, LATEST_NS),
                        (int64_t)MIN(capture->started_at_ns + interval->end_ns, LATEST_NS)};
    struct digest digest =
        DIGEST(span.start_ns, span.end_ns, interval->walked_in_kernel, interval->walked_from_copy);
    if (hmgeti(timeline->draft->intervals, digest.low) >= 0)
        return -1;
    hmputs(timeline->draft->intervals, (typeof(*timeline->draft->intervals)){digest.low});
    int64_t length = span.end_ns - span.start_ns, middle = span.start_ns + length / 2;
    int64_t grain = middle - (middle - timeline->origin_ns) % timeline->grain_ns;
    add_seconds(timeline->draft, (struct cell_key){grain, 0}, (double)length / NS_PER_S);
    add_recorded(&timeline->recorded, span);
    timeline->lost += interval->lost;
    return grain;
}

static uint32_t find_source(struct timeline_draft *draft, const struct profile *profile,
                            const struct process_row *process)
{
    const char *container = profile->containers[process->container].name;
    char *program = program_name(process->command);
    char *key = xasprintf("%zu %s%s", strlen(container), container, program);
    if (shgeti(draft->sources, key) < 0) {
        struct source_of_load added = {key, xstrdup(container), xstrdup(program)};
        shputs(draft->sources, added);
    }
    uint32_t source = (uint32_t)shgeti(draft->sources, key) + 1;
    free(key);
    free(program);
    return source;
}

static void add_sample(struct addition *addition, const struct sample *sample)
{
    const struct profile *profile = addition->profile;
    struct timeline *timeline = addition->timeline;
    if (!sample_is_cpu(sample->row.kind) || addition->grains[sample->interval] < 0)
        return;
    uint32_t process = addition->standing[profile->threads[sample->row.thread].process];
    if (!addition->sources[process])
        addition->sources[process] =
            find_source(timeline->draft, profile, &profile->processes[process]);
    struct cell_key key = {addition->grains[sample->interval], addition->sources[process]};
    add_seconds(timeline->draft, key, (double)sample->row.count / profile->capture.hz);
    timeline->samples += sample->row.count;
}

static void add_trace(const struct trace *trace, void *addition)
{
    for (size_t i = 0; i < trace->sample_count; i++)
        add_sample(addition, trace->samples[i]);
}

static void add_without_stacks(struct addition *addition, const struct query *query)
{
    const struct profile *profile = addition->profile;
    bool *threads = xcalloc(arrlenu(profile->threads), sizeof(*threads));
    for (uint32_t id = 0; id < arrlenu(profile->threads); id++)
        threads[id] = query_keeps_thread(query, profile, id);
    array_each (sample, profile->samples)
        if (threads[sample->row.thread])
            add_sample(addition, sample);
    free(threads);
}

static void timeline_add(struct timeline *timeline, const struct profile *profile,
                         const struct query *query)
{
    struct addition addition = {
        .timeline = timeline,
        .profile = profile,
        .grains = xcalloc(arrlenu(profile->intervals), sizeof(*addition.grains)),
        .standing = programs_standing(profile),
        .sources = xcalloc(arrlenu(profile->processes), sizeof(*addition.sources)),
    };
    for (size_t id = 0; id < arrlenu(profile->intervals); id++)
        addition.grains[id] =
            id && query_keeps_interval(query, &profile->intervals[id])
                ? add_interval(timeline, &profile->capture, &profile->intervals[id])
                : -1;
    if (query_needs_stacks(query))
        traces_visit(profile, query, add_trace, &addition);
    else
        add_without_stacks(&addition, query);
    free(addition.grains);
    free(addition.standing);
    free(addition.sources);
}

/* Returns the group of each source. */
static uint32_t *name_groups(struct timeline *timeline, const struct source_of_load *sources)
{
    struct {
        char *key;
        uint32_t value;
    } *numbers = NULL;
    uint32_t *groups = xcalloc(shlenu(sources) + 1, sizeof(*groups));
    for (size_t i = 0; i < shlenu(sources); i++)
        timeline->by_container |= strcmp(sources[i].container, sources[0].container) != 0;
    arrput(timeline->groups, NULL);
    for (size_t i = 0; i < shlenu(sources); i++) {
        char *name = timeline->by_container && *sources[i].container ? sources[i].container
                                                                     : sources[i].program;
        if (shgeti(numbers, name) < 0) {
            shput(numbers, name, (uint32_t)arrlen(timeline->groups));
            arrput(timeline->groups, xstrdup(name));
        }
        groups[i + 1] = shget(numbers, name);
    }
    shfree(numbers);
    return groups;
}

static int compare_cells(const void *left, const void *right)
{
    const struct timeline_cell *a = left, *b = right;
    return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

static int compare_spans(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

static void draft_free(struct timeline_draft *draft)
{
    if (!draft)
        return;
    for (size_t i = 0; i < shlenu(draft->sources); i++) {
        free(draft->sources[i].container);
        free(draft->sources[i].program);
    }
    shfree(draft->sources);
    hmfree(draft->cells);
    hmfree(draft->intervals);
    free(draft);
}

static void timeline_finish(struct timeline *timeline)
{
    uint32_t *groups = name_groups(timeline, timeline->draft->sources);
    map_each (cell, timeline->draft->cells)
        arrput(timeline->cells,
               ((struct timeline_cell){cell->key.start_ns, groups[cell->key.source], cell->value}));
    free(groups);
    draft_free(timeline->draft);
    timeline->draft = NULL;
    SORT(timeline->cells, compare_cells);

    struct span *pieces = timeline->recorded;
    timeline->recorded = NULL;
    SORT(pieces, compare_spans);
    array_each (piece, pieces)
        add_recorded(&timeline->recorded, *piece);
    arrfree(pieces);
}

struct timeline *timeline_of(const struct profile *profile, const struct query *query,
                             int64_t origin_ns)
{
    uint64_t first = UINT64_MAX, last = 0;
    for (size_t id = 1; id < arrlenu(profile->intervals); id++) {
        if (query_keeps_interval(query, &profile->intervals[id])) {
            first = MIN(first, profile->intervals[id].start_ns);
            last = MAX(last, profile->intervals[id].end_ns);
        }
    }
    struct timeline *timeline = timeline_new(origin_ns, last > first ? (int64_t)(last - first) : 0);
    timeline_add(timeline, profile, query);
    timeline_finish(timeline);
    return timeline;
}

struct visit {
    struct timeline *timeline;
    struct query query;
    struct span range;
};

static void add_part(const struct profile *part, void *context)
{
    struct visit *visit = context;
    moment_align(&visit->query, visit->range, part);
    timeline_add(visit->timeline, part, &visit->query);
}

struct timeline *timeline_read(struct series *directory, struct span range,
                               const struct query *query, struct profile **frame, struct error *err)
{
    struct span recorded;
    if (series_span(directory, &recorded, err) < 0)
        return NULL;
    int64_t length = MIN(range.end_ns, recorded.end_ns) - MAX(range.start_ns, recorded.start_ns);
    struct visit visit = {timeline_new(0, length), *query, range};
    *frame = series_visit(directory, range, query_needs_stacks(query) ? LOAD_ALL : LOAD_OUTLINE,
                          add_part, &visit, err);
    timeline_finish(visit.timeline);
    if (*frame)
        return visit.timeline;
    timeline_free(visit.timeline);
    return NULL;
}

void timeline_free(struct timeline *timeline)
{
    draft_free(timeline->draft);
    array_each (name, timeline->groups)
        free(*name);
    arrfree(timeline->groups);
    arrfree(timeline->cells);
    arrfree(timeline->recorded);
    free(timeline);
}

static const struct timeline_cell *first_from(const struct timeline *timeline, int64_t ns)
{
    size_t low = 0, high = arrlenu(timeline->cells);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (timeline->cells[middle].start_ns < ns)
            low = middle + 1;
        else
            high = middle;
    }
    return timeline->cells + low;
}

struct timeline_slice timeline_slice(const struct timeline *timeline, struct span span)
{
    struct timeline_slice slice = {span, first_from(timeline, span.start_ns),
                                   first_from(timeline, span.end_ns), 0, 0};
    for (const struct timeline_cell *cell = slice.first; cell < slice.end; cell++)
        *(cell->group ? &slice.cpu_s : &slice.wall_s) += cell->seconds;
    return slice;
}

double slice_cpus(const struct timeline_slice *slice)
{
    return slice->wall_s > 0 ? slice->cpu_s / slice->wall_s : 0;
}

double *slice_cpus_by_group(const struct timeline *timeline, const struct timeline_slice *slice)
{
    double *cpus = xcalloc(arrlenu(timeline->groups), sizeof(*cpus));
    for (const struct timeline_cell *cell = slice->first; cell < slice->end; cell++)
        if (cell->group && slice->wall_s > 0)
            cpus[cell->group] += cell->seconds / slice->wall_s;
    return cpus;
}
