#include "report/analysis/traces.h"

#include <string.h>

#include "base/sort.h"
#include "report/reading/freeing.h"
#include "report/reading/project.h"

enum {
    MATCHES_FUNCTION = FIRST_FREE_MARK,
    MATCHES_FILE = FIRST_FREE_MARK << 1,
    SEEN = FIRST_FREE_MARK << 2,
};

/* What is visited, and how. */
struct trace_choice {
    const struct holders *holders;
    bool with_samples, is_charged;
};

struct trace_walk {
    const struct profile *profile;
    const struct query *query;
    struct project *project;
    uint32_t *marks;   /* by frame */
    uint32_t *origins; /* likewise, or NULL: see freeing.h */
    uint32_t *process_marks;

    /* Of the current trace. */
    uint32_t *frames;
    uint8_t *standings;
    size_t depth, room;
};

static uint32_t mark_function(const struct query *query, const struct function_row *function)
{
    uint32_t marks = marks_of(function);
    if (!query->functions || query_matches_function(query, function))
        marks |= MATCHES_FUNCTION;
    if (!query->files || query_matches_file(query, function->object))
        marks |= MATCHES_FILE;
    return marks;
}

/* Returns the marks of all frames together. */
static uint32_t mark_frames(struct trace_walk *walk)
{
    const struct profile *profile = walk->profile;
    uint32_t *functions = xcalloc(arrlenu(profile->functions), sizeof(*functions));
    bool *sources = xcalloc(arrlenu(profile->sources), sizeof(*sources));
    for (size_t i = 0; i < arrlenu(profile->functions); i++)
        functions[i] = mark_function(walk->query, &profile->functions[i].row);
    for (size_t i = 1; i < arrlenu(profile->sources); i++)
        sources[i] = query_matches_file(walk->query, profile->sources[i].path);

    uint32_t all = 0;
    walk->marks = xcalloc(arrlenu(profile->frames), sizeof(*walk->marks));
    for (uint32_t i = 0; i < arrlenu(profile->frames); i++) {
        const struct frame_row *frame = &profile->frames[i];
        bool in_file = sources[frame->source] || sources[frame_function(profile, i)->source];
        walk->marks[i] = functions[frame->function] | (in_file ? MATCHES_FILE : 0);
        all |= walk->marks[i];
    }
    free(functions);
    free(sources);
    return all;
}

static uint32_t raw_leaf(const struct trace_walk *walk, const struct sample *sample)
{
    return walk->query->no_skid_correction ? sample->row.raw_leaf : 0;
}

/* Fills in the frames of a sample's stack, and returns their marks together. */
static uint32_t expand(struct trace_walk *walk, const struct sample *sample)
{
    const struct profile *profile = walk->profile;
    struct stack stack = profile->stacks[sample->row.stack];
    uint32_t leaf = raw_leaf(walk, sample);
    uint32_t marks = 0;
    size_t depth = 0, room = walk->room;
    for (uint32_t i = 0; i < stack.depth; i++) {
        uint32_t id =
            leaf && i + 1 == stack.depth ? leaf : profile->stack_locations[stack.first + i];
        uint32_t first = profile->locations[id].first_frame;
        uint32_t count = profile->locations[id].frame_count;
        if (depth + count > room) {
            walk->room = room = 2 * (depth + count);
            walk->frames = xrealloc(walk->frames, room * sizeof(*walk->frames));
            walk->standings = xrealloc(walk->standings, room);
        }
        for (uint32_t frame = first; frame < first + count; frame++) {
            walk->frames[depth++] = frame;
            marks |= walk->marks[frame];
        }
    }
    if (depth == 0) {
        walk->frames[depth++] = 0;
        marks = walk->marks[0];
    }
    walk->depth = depth;
    return marks;
}

static uint32_t process_of(const struct trace_walk *walk, const struct sample *sample)
{
    return walk->profile->threads[sample->row.thread].process;
}

/* Looks at every sample, so that a filter never changes a category. `wanted` can occur. */
static void mark_processes(struct trace_walk *walk, uint32_t wanted)
{
    uint32_t *stacks = xcalloc(arrlenu(walk->profile->stacks), sizeof(*stacks));
    array_each (sample, walk->profile->samples) {
        uint32_t *process = &walk->process_marks[process_of(walk, sample)];
        if (*process == wanted)
            continue;
        uint32_t *stack = &stacks[sample->row.stack];
        if (!*stack)
            *stack = expand(walk, sample) | SEEN;
        *process |= *stack & wanted;
    }
    free(stacks);
}

/* Samples that compare equal make one trace. */
static int compare_samples(const void *left, const void *right, void *context)
{
    const struct trace_walk *walk = context;
    const struct sample *a = *(const struct sample *const *)left;
    const struct sample *b = *(const struct sample *const *)right;
    if (a->row.stack != b->row.stack)
        return a->row.stack < b->row.stack ? -1 : 1;
    if (raw_leaf(walk, a) != raw_leaf(walk, b))
        return raw_leaf(walk, a) < raw_leaf(walk, b) ? -1 : 1;
    int order = (a->row.kind == SAMPLE_INTERRUPT) - (b->row.kind == SAMPLE_INTERRUPT);
    uint32_t first = process_of(walk, a), second = process_of(walk, b);
    if (order || first == second)
        return order;
    return descending(walk->process_marks[first], walk->process_marks[second])
               ?: descending(project_number(walk->project, first),
                             project_number(walk->project, second));
}

/* Places them by stack in linear time, which leaves only each stack's few samples to compare. */
static void sort_samples(struct trace_walk *walk, const struct sample **samples, size_t count)
{
    size_t stacks = arrlenu(walk->profile->stacks);
    size_t *next = xcalloc(stacks + 1, sizeof(*next));
    for (size_t i = 0; i < count; i++)
        next[samples[i]->row.stack + 1]++;
    for (size_t stack = 1; stack < stacks; stack++)
        next[stack] += next[stack - 1];
    const struct sample **placed = xcalloc(count, sizeof(struct sample *));
    for (size_t i = 0; i < count; i++)
        placed[next[samples[i]->row.stack]++] = samples[i];
    for (size_t stack = 0, start = 0; stack < stacks; start = next[stack++])
        if (next[stack] - start > 1)
            qsort_r(placed + start, next[stack] - start, sizeof(struct sample *), compare_samples,
                    walk);
    memcpy(samples, placed, count * sizeof(struct sample *));
    free(placed);
    free(next);
}

static const struct sample **select_samples(struct trace_walk *walk, struct trace_choice choice)
{
    const struct profile *profile = walk->profile;
    bool *threads = xcalloc(arrlenu(profile->threads), sizeof(*threads));
    for (uint32_t i = 0; i < arrlenu(profile->threads); i++)
        threads[i] = query_keeps_thread(walk->query, profile, i);
    const struct sample **samples = NULL;
    array_each (sample, profile->samples)
        if (choice.with_samples && threads[sample->row.thread] &&
            query_keeps_interval(walk->query, &profile->intervals[sample->interval]))
            arrput(samples, sample);
    array_each (holder, choice.holders->all)
        if (threads[holder->sample.row.thread])
            arrput(samples, &holder->sample);
    free(threads);
    if (samples)
        sort_samples(walk, samples, arrlenu(samples));
    return samples;
}

static void hide_interpreter(struct trace_walk *walk)
{
    size_t kept = 0;
    for (size_t i = 0; i < walk->depth; i++)
        if (!(walk->marks[walk->frames[i]] & HAS_INTERPRETER_C))
            walk->frames[kept++] = walk->frames[i];
    walk->depth = kept;
}

/* The compiler calls back into the user's code and libraries, but what triggered it pays. */
static size_t find_payer(const struct profile *profile, const struct trace *trace)
{
    size_t depth = 0;
    uint32_t marks = 0;
    for (size_t i = 0; i < trace->depth; i++) {
        marks |= trace_marks(trace, i);
        if (marks & HAS_COMPILE)
            break;
        /* A module's code is freed once it has run, often before anyone has seen whose it was. */
        if (trace_can_pay(trace, i) &&
            !((marks & SIGN_IMPORT) && (trace_marks(trace, i) & HAS_PYTHON) &&
              !profile->frames[trace->frames[i]].source))
            depth = i + 1;
    }
    return depth;
}

static size_t find_leader(const struct trace *trace)
{
    size_t leader = 0;
    for (size_t i = 0; i < trace->user_depth; i++) {
        if (trace->standings[i] == STANDING_PROJECT)
            leader = i + 1;
        else if (trace->standings[i] == STANDING_PACKAGE && (trace_marks(trace, i) & HAS_NUMBA))
            return leader;
    }
    return 0;
}

static bool pays_at(const struct profile *profile, const struct trace *trace, struct place place)
{
    return trace->user_depth && place_equals(trace_payer(profile, trace), place);
}

/* A package's last line says more than the address in its stripped extension that it called. */
static void pass_over_unnamed(struct trace_walk *walk, size_t start)
{
    bool has_line = false;
    for (size_t i = start; i < walk->depth; i++) {
        if (walk->standings[i] != STANDING_PACKAGE)
            continue;
        if (has_line && function_is_unnamed(frame_function(walk->profile, walk->frames[i])))
            walk->standings[i] = STANDING_RUNTIME;
        has_line |= walk->profile->frames[walk->frames[i]].line != 0;
    }
}

/* False if the query drops the trace. */
static bool charge(struct trace_walk *walk, struct trace *trace)
{
    const struct profile *profile = walk->profile;
    project_place(walk->project, process_of(walk, trace->samples[0]), walk->frames, walk->depth,
                  walk->standings);
    trace->payers = STANDING_PROJECT;
    trace->user_depth = find_payer(profile, trace);
    if (walk->query->inside) {
        if (!pays_at(profile, trace, *walk->query->inside) || trace->phase != PHASE_WORK ||
            trace_package_start(trace) == trace->depth)
            return false;
        pass_over_unnamed(walk, trace->user_depth);
    }
    trace->leading_depth = find_leader(trace);
    /* Which package was importing or exiting is of no interest. */
    bool has_project = memchr(walk->standings, STANDING_PROJECT, trace->user_depth);
    if (walk->query->inside ||
        (!has_project && (trace->phase == PHASE_WORK || trace->category == CATEGORY_COMPILE))) {
        trace->payers = STANDING_PACKAGE;
        trace->user_depth = find_payer(profile, trace);
    }
    uint32_t *payer = trace->user_depth ? &walk->frames[trace->user_depth - 1] : NULL;
    trace->freeing = payer && walk->origins && trace->user_depth < trace->depth &&
                     walk->origins[*payer] && marks_may_free(trace_marks(trace, trace->user_depth));
    if (trace->freeing && !walk->query->no_roll_up)
        *payer = walk->origins[*payer];
    return true;
}

/* Completes a trace that has its samples. False if the query drops it. */
static bool build_trace(struct trace_walk *walk, struct trace *trace)
{
    const struct query *query = walk->query;
    uint32_t marks = expand(walk, trace->samples[0]);
    if (!(marks & MATCHES_FUNCTION) || !(marks & MATCHES_FILE))
        return false;
    uint32_t process = walk->process_marks[process_of(walk, trace->samples[0])];
    struct activity activity = activity_of(&(struct marked_stack){
        walk->profile, walk->marks, walk->frames, walk->depth, marks, process});
    if (query->categories && !(query->categories & 1U << activity.category))
        return false;
    if ((marks & HAS_PYTHON) && (marks & HAS_INTERPRETER_C) && !query->interpreter_frames)
        hide_interpreter(walk);
    trace->frames = walk->frames;
    trace->standings = walk->standings;
    trace->marks = walk->marks;
    trace->depth = walk->depth;
    trace->category = activity.category;
    trace->phase = activity.phase;
    trace->idle_worker = activity.idle_worker;
    trace->in_bytecode = activity.in_bytecode;
    trace->interrupt = trace->samples[0]->row.kind == SAMPLE_INTERRUPT;
    if (!charge(walk, trace))
        return false;
    trace->bare_interpreter = (marks & HAS_INTERPRETER_C) && !(marks & HAS_PYTHON) &&
                              trace->category == CATEGORY_INTERPRETER && !trace->user_depth &&
                              !query->interpreter_frames && (process & HAS_PYTHON);
    for (size_t i = 0; i < trace->sample_count; i++)
        cost_add_sample(&trace->cost, &trace->samples[i]->row);
    return true;
}

size_t trace_package_start(const struct trace *trace)
{
    for (size_t i = trace->user_depth; i < trace->depth; i++) {
        if (trace_marks(trace, i) & (HAS_COMPILE | SIGN_IMPORT))
            break;
        if (trace->standings[i] == STANDING_PACKAGE)
            return i;
    }
    return trace->depth;
}

static void visit_traces(const struct profile *profile, const struct query *query,
                         struct trace_choice choice, trace_visitor *visit, void *context)
{
    struct trace_walk walk = {.profile = profile, .query = query, .room = 1};
    walk.frames = xcalloc(walk.room, sizeof(*walk.frames));
    walk.process_marks = xcalloc(arrlenu(profile->processes), sizeof(*walk.process_marks));
    walk.standings = xcalloc(walk.room, sizeof(*walk.standings));
    walk.project = project_new(profile, query->mine);
    uint32_t marks = mark_frames(&walk);
    walk.origins = choice.is_charged ? freeing_find_origins(profile, walk.marks) : NULL;
    /* Each of these matters only beside another, and finding it may take a look at every stack. */
    if (!(marks & HAS_IDLE_WORKER))
        marks &= ~(uint32_t)HAS_NUMBA;
    if (!(marks & SIGN_CACHE_LOOKUP))
        marks &= ~(uint32_t)(CACHE_SIGNS | SIGN_COMPILER);
    mark_processes(&walk, marks & PROCESS_MARKS);

    const struct sample **samples = select_samples(&walk, choice);
    size_t count = arrlenu(samples);
    for (size_t start = 0, end; start < count; start = end) {
        for (end = start + 1; end < count; end++)
            if (compare_samples(&samples[start], &samples[end], &walk) != 0)
                break;
        struct trace trace = {.samples = samples + start, .sample_count = end - start};
        if (build_trace(&walk, &trace))
            visit(&trace, context);
    }
    arrfree(samples);
    project_free(walk.project);
    free(walk.frames);
    free(walk.standings);
    free(walk.origins);
    free(walk.process_marks);
    free(walk.marks);
}

static void visit_all(const struct profile *profile, const struct query *query, bool is_charged,
                      trace_visitor *visit, void *context)
{
    struct holders holders =
        query->with_memory ? query_holders(query, profile) : (struct holders){0};
    visit_traces(profile, query, (struct trace_choice){&holders, true, is_charged}, visit, context);
    holders_clear(&holders);
}

void traces_visit_holders(const struct profile *profile, const struct query *query,
                          const struct holders *holders, trace_visitor *visit, void *context)
{
    visit_traces(profile, query, (struct trace_choice){holders, false, false}, visit, context);
}

void traces_visit(const struct profile *profile, const struct query *query, trace_visitor *visit,
                  void *context)
{
    visit_all(profile, query, false, visit, context);
}

void traces_visit_charged(const struct profile *profile, const struct query *query,
                          trace_visitor *visit, void *context)
{
    visit_all(profile, query, true, visit, context);
}
