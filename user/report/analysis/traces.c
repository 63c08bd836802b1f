#include "report/analysis/traces.h"

#include <string.h>

#include "base/containers.h"
#include "base/strings.h"

/* What one pass over a stack needs to know of each frame. The low bits are 1 << its role. */
enum {
    HAS_NUMBA = 1 << ROLE_NUMBA,
    HAS_DISPATCH = 1 << ROLE_DISPATCH,
    HAS_COMPILE = 1 << ROLE_COMPILE,
    HAS_INTERPRETER = 1 << ROLE_INTERPRETER,
    HAS_NATIVE = 1 << ROLE_NATIVE,
    HAS_IDLE_WORKER = 1 << ROLE_IDLE_WORKER,
    HAS_WORK = HAS_NUMBA | HAS_DISPATCH | HAS_INTERPRETER | HAS_NATIVE,
    HAS_PYTHON = 1 << 11,
    HAS_INTERPRETER_C = 1 << 12,
    HAS_IMPORT = 1 << 13,
    MATCHES_FUNCTION = 1 << 14,
    MATCHES_FILE = 1 << 15,
};

struct trace_walk {
    const struct profile *profile;
    const struct query *query;
    uint16_t *marks; /* by frame */
    uint16_t *process_marks;
    uint32_t *frames; /* of the current trace */
    size_t depth, room;
};

static bool is_threading_layer(const char *object)
{
    static const char *const layers[] = {"libgomp", "libomp", "libiomp", "libtbb"};
    for (size_t i = 0; object && i < COUNT_OF(layers); i++)
        if (starts_with(path_name(object), layers[i]))
            return true;
    return false;
}

/* A stripped threading layer names what programs call. The rest is where its threads wait. */
static bool is_unnamed_pool_code(const struct function_row *function)
{
    return is_threading_layer(function->object) &&
           starts_with(function->name, path_name(function->object));
}

static uint16_t mark_function(const struct query *query, const struct function_row *function)
{
    unsigned marks = function->kind == KIND_KERNEL ? 0 : 1U << function->role;
    if (function->kind == KIND_PYTHON)
        marks |= HAS_PYTHON | (ends_with(function->name, "._find_and_load") ? HAS_IMPORT : 0);
    if (function->kind == KIND_NATIVE && function->role == ROLE_INTERPRETER)
        marks |= HAS_INTERPRETER_C;
    /* Numba's runtime allocates through these, which only pass the call on to the C library. */
    if (strstr(function->name, "PyMem_Raw"))
        marks &= ~(unsigned)HAS_INTERPRETER;
    if (is_unnamed_pool_code(function))
        marks |= HAS_IDLE_WORKER;
    if (!query->functions || query_matches_function(query, function))
        marks |= MATCHES_FUNCTION;
    if (!query->files || query_matches_file(query, function->object))
        marks |= MATCHES_FILE;
    return (uint16_t)marks;
}

/* Returns the marks of all frames together. */
static unsigned mark_frames(struct trace_walk *walk)
{
    const struct profile *profile = walk->profile;
    uint16_t *functions = xcalloc(arrlenu(profile->functions), sizeof(*functions));
    bool *sources = xcalloc(arrlenu(profile->sources), sizeof(*sources));
    for (size_t i = 0; i < arrlenu(profile->functions); i++)
        functions[i] = mark_function(walk->query, &profile->functions[i].row);
    for (size_t i = 1; i < arrlenu(profile->sources); i++)
        sources[i] = query_matches_file(walk->query, profile->sources[i].path);

    unsigned all = 0;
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
static unsigned expand(struct trace_walk *walk, const struct sample *sample)
{
    const struct profile *profile = walk->profile;
    struct stack stack = profile->stacks[sample->row.stack];
    uint32_t leaf = raw_leaf(walk, sample);
    unsigned marks = 0;
    size_t depth = 0, room = walk->room;
    for (uint32_t i = 0; i < stack.depth; i++) {
        uint32_t id =
            leaf && i + 1 == stack.depth ? leaf : profile->stack_locations[stack.first + i];
        uint32_t first = profile->locations[id].first_frame;
        uint32_t count = profile->locations[id].frame_count;
        if (depth + count > room) {
            walk->room = room = 2 * (depth + count);
            walk->frames = xrealloc(walk->frames, room * sizeof(*walk->frames));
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

/* Whether any stack of the sample's process has Numba code, and whether any has Python frames. */
static uint16_t *process_marks(const struct trace_walk *walk, const struct sample *sample)
{
    return &walk->process_marks[walk->profile->threads[sample->row.thread].process];
}

/* Looks at every sample, so that a filter never changes a category. `wanted` can occur. */
static void mark_processes(struct trace_walk *walk, unsigned wanted)
{
    enum {
        SEEN = 1 << 15
    };
    uint16_t *stacks = xcalloc(arrlenu(walk->profile->stacks), sizeof(*stacks));
    array_each (sample, walk->profile->samples) {
        if (*process_marks(walk, sample) == wanted)
            continue;
        uint16_t *stack = &stacks[sample->row.stack];
        if (!*stack)
            *stack = (uint16_t)(expand(walk, sample) | SEEN);
        *process_marks(walk, sample) |= *stack & wanted;
    }
    free(stacks);
}

/* Boxing and unboxing are calls from Numba's dispatcher and wrappers into CPython's C code. */
static bool serves_dispatch(const struct trace_walk *walk, size_t depth)
{
    while (depth-- > 0) {
        unsigned marks = walk->marks[walk->frames[depth]];
        if ((marks & HAS_WORK) && !(marks & HAS_INTERPRETER_C))
            return marks & HAS_DISPATCH;
    }
    return false;
}

/* What the first `depth` frames decide. `in_native` says that they called native code. */
static enum category innermost_category(const struct trace_walk *walk, size_t depth, bool in_native)
{
    while (depth-- > 0) {
        unsigned marks = walk->marks[walk->frames[depth]];
        if (marks & HAS_NUMBA)
            return CATEGORY_NUMBA;
        if (marks & HAS_INTERPRETER)
            return in_native ? CATEGORY_NATIVE : CATEGORY_INTERPRETER;
        if ((marks & HAS_DISPATCH) && !in_native)
            return CATEGORY_DISPATCH;
        in_native |= (marks & HAS_NATIVE) != 0;
    }
    return CATEGORY_NATIVE;
}

/* An idle worker's stack has no Numba code on it, so we go by whose pool it can be. */
static bool is_numba_pool(const char *object, bool process_runs_numba)
{
    if (!object || is_threading_layer(object))
        return process_runs_numba;
    return strstr(object, "/numba/") != NULL;
}

/* A thread of Numba's own pool that is running no loop, whether or not the pool has symbols. */
static bool waits_in_workqueue(const struct trace_walk *walk, size_t depth)
{
    bool in_pool = false;
    for (size_t i = 0; i < depth; i++) {
        if (!(walk->marks[walk->frames[i]] & HAS_WORK))
            continue;
        const char *object = frame_function(walk->profile, walk->frames[i])->object;
        if (!object || !starts_with(path_name(object), "workqueue."))
            return false;
        in_pool = true;
    }
    return in_pool;
}

static void categorise(const struct trace_walk *walk, unsigned marks, struct trace *trace)
{
    if (marks & HAS_COMPILE) {
        trace->category = CATEGORY_COMPILE;
        return;
    }
    trace->category = innermost_category(walk, trace->depth, false);
    /* Without Python frames, any amount of Python code could hide in those C frames. */
    if (trace->category == CATEGORY_INTERPRETER && (marks & HAS_PYTHON) &&
        serves_dispatch(walk, trace->depth))
        trace->category = CATEGORY_DISPATCH;
    trace->idle_worker =
        trace->category == CATEGORY_NUMBA && waits_in_workqueue(walk, trace->depth);
    if (!(marks & HAS_IDLE_WORKER))
        return;
    size_t at = trace->depth - 1;
    while (!(walk->marks[trace->frames[at]] & (HAS_WORK | HAS_IDLE_WORKER)))
        at--;
    trace->idle_worker = walk->marks[trace->frames[at]] & HAS_IDLE_WORKER;
    if (!trace->idle_worker)
        return;
    bool numba = is_numba_pool(frame_function(walk->profile, trace->frames[at])->object,
                               *process_marks(walk, trace->samples[0]) & HAS_NUMBA);
    trace->category = numba ? CATEGORY_NUMBA : innermost_category(walk, at, true);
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
    return order ? order : *process_marks(walk, a) - *process_marks(walk, b);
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

static const struct sample **select_samples(struct trace_walk *walk)
{
    const struct profile *profile = walk->profile;
    bool *threads = xcalloc(arrlenu(profile->threads), sizeof(*threads));
    for (uint32_t i = 0; i < arrlenu(profile->threads); i++)
        threads[i] = query_keeps_thread(walk->query, profile, i);
    const struct sample **samples = NULL;
    array_each (sample, profile->samples)
        if (threads[sample->row.thread] &&
            query_keeps_interval(walk->query, &profile->intervals[sample->interval]))
            arrput(samples, sample);
    free(threads);
    if (samples)
        sort_samples(walk, samples, arrlenu(samples));
    return samples;
}

static void hide_interpreter(struct trace_walk *walk, struct trace *trace)
{
    size_t kept = 0;
    for (size_t i = 0; i < trace->depth; i++)
        if (!(walk->marks[walk->frames[i]] & HAS_INTERPRETER_C))
            walk->frames[kept++] = walk->frames[i];
    trace->depth = kept;
}

static size_t user_depth(const struct trace_walk *walk, const struct trace *trace)
{
    size_t depth = trace->depth;
    while (depth > 0 && !walk->profile->frames[trace->frames[depth - 1]].user)
        depth--;
    return depth;
}

/* The compiler calls back into the user's code and libraries, but what triggered it pays. */
static size_t triggering_depth(const struct trace_walk *walk, const struct trace *trace)
{
    size_t depth = 0;
    unsigned marks = 0;
    for (size_t i = 0; i < trace->depth; i++) {
        const struct frame_row *frame = &walk->profile->frames[trace->frames[i]];
        marks |= walk->marks[trace->frames[i]];
        if (marks & HAS_COMPILE)
            break;
        /* A module's own code is freed once it has run, often before anyone has seen whose it was.
         */
        bool freed_module =
            (marks & HAS_IMPORT) && !frame->source && (walk->marks[trace->frames[i]] & HAS_PYTHON);
        if (frame->user && !freed_module)
            depth = i + 1;
    }
    return depth;
}

/* Completes a trace that has its samples. False if the query drops it. */
static bool build_trace(struct trace_walk *walk, struct trace *trace)
{
    unsigned marks = expand(walk, trace->samples[0]);
    if (!(marks & MATCHES_FUNCTION) || !(marks & MATCHES_FILE))
        return false;
    trace->frames = walk->frames;
    trace->depth = walk->depth;
    trace->interrupt = trace->samples[0]->row.kind == SAMPLE_INTERRUPT;
    trace->importing = marks & HAS_IMPORT;
    categorise(walk, marks, trace);
    if ((marks & HAS_PYTHON) && (marks & HAS_INTERPRETER_C) && !walk->query->interpreter_frames)
        hide_interpreter(walk, trace);
    trace->user_depth = marks & (HAS_COMPILE | HAS_IMPORT) ? triggering_depth(walk, trace)
                                                           : user_depth(walk, trace);
    trace->bare_interpreter = (marks & HAS_INTERPRETER_C) && !(marks & HAS_PYTHON) &&
                              trace->category == CATEGORY_INTERPRETER && !trace->user_depth &&
                              !walk->query->interpreter_frames &&
                              (*process_marks(walk, trace->samples[0]) & HAS_PYTHON);
    for (size_t i = 0; i < trace->sample_count; i++)
        cost_add_sample(&trace->cost, &trace->samples[i]->row);
    return !walk->query->categories || (walk->query->categories & 1U << trace->category);
}

void traces_visit(const struct profile *profile, const struct query *query, trace_visitor *visit,
                  void *context)
{
    struct trace_walk walk = {.profile = profile, .query = query, .room = 1};
    walk.frames = xcalloc(walk.room, sizeof(*walk.frames));
    walk.process_marks = xcalloc(arrlenu(profile->processes), sizeof(*walk.process_marks));
    unsigned marks = mark_frames(&walk);
    mark_processes(&walk, marks & (marks & HAS_IDLE_WORKER ? HAS_NUMBA | HAS_PYTHON : HAS_PYTHON));

    const struct sample **samples = select_samples(&walk);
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
    free(walk.frames);
    free(walk.process_marks);
    free(walk.marks);
}
