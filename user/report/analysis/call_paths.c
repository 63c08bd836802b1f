#include "report/analysis/call_paths.h"

#include "report/analysis/traces.h"
#include "report/reading/public_calls.h"

struct path_walk {
    const struct profile *profile;
    enum weight weight;
    bool roll_up;
    bool *named; /* by function: --function matches it */
    struct call_step *steps;
    call_path_visitor *visit;
    void *context;
};

static void add_frame(struct path_walk *walk, uint32_t index)
{
    const struct frame_row *frame = &walk->profile->frames[index];
    struct call_step step = {.callable = walk->profile->functions[frame->function].merged};
    if (frame->source && frame->line) {
        step.source = frame->source;
        step.line = frame->line;
    }
    arrput(walk->steps, step);
}

static void add_overhead(struct path_walk *walk, enum overhead overhead)
{
    struct call_step step = {.callable = (uint32_t)arrlen(walk->profile->functions) + overhead};
    arrput(walk->steps, step);
}

/* Returns the step that pays. */
static size_t add_whole(struct path_walk *walk, const struct trace *trace)
{
    for (size_t i = 0; i < trace->depth; i++)
        add_frame(walk, trace->frames[i]);
    return trace->depth - 1;
}

static size_t add_rolled_up(struct path_walk *walk, const struct trace *trace)
{
    size_t charged = SIZE_MAX, next = 0;
    bool ends_named = false;
    for (size_t i = 0; i < trace->depth; i++) {
        const struct frame_row *frame = &walk->profile->frames[trace->frames[i]];
        bool user = i < trace->user_depth && trace_can_pay(trace, i);
        if (!user && !walk->named[frame->function])
            continue;
        if (user)
            charged = arrlenu(walk->steps);
        ends_named = !user;
        add_frame(walk, trace->frames[i]);
        next = i + 1;
    }
    enum overhead overhead = ends_named ? OVERHEAD_COUNT : trace_overhead(trace);
    if (!ends_named && next < trace->depth && (trace_marks(trace, next) & SIGN_IMPORT) &&
        overhead == OVERHEAD_COUNT)
        overhead = OVERHEAD_IMPORTING;
    if (overhead != OVERHEAD_COUNT) {
        add_overhead(walk, overhead);
        return charged == SIZE_MAX ? 0 : charged;
    }
    if (charged == SIZE_MAX) {
        arrfree(walk->steps);
        return add_whole(walk, trace);
    }
    if (next < trace->depth)
        add_frame(walk, trace->frames[next + public_call_find(walk->profile, trace->frames + next,
                                                              trace->depth - next, NULL)]);
    return charged;
}

static void add_trace(const struct trace *trace, void *context)
{
    struct path_walk *walk = context;
    struct call_path path = {.amount = weights[walk->weight].amount(&trace->cost)};
    if (!path.amount)
        return;
    if (trace->interrupt)
        add_overhead(walk, OVERHEAD_INTERRUPT);
    else
        path.charged = walk->roll_up ? add_rolled_up(walk, trace) : add_whole(walk, trace);
    path.steps = walk->steps;
    path.depth = arrlenu(walk->steps);
    walk->visit(&path, walk->context);
    arrfree(walk->steps);
}

void call_paths_visit(const struct profile *profile, const struct query *query, enum weight weight,
                      call_path_visitor *visit, void *context)
{
    struct path_walk walk = {.profile = profile,
                             .weight = weight,
                             .roll_up = !query->no_roll_up,
                             .visit = visit,
                             .context = context};
    walk.named = xcalloc(arrlenu(profile->functions), sizeof(bool));
    for (size_t id = 0; id < arrlenu(profile->functions); id++)
        walk.named[id] = query_matches_function(query, &profile->functions[id].row);
    struct query weighed = *query;
    weighed.with_memory = weights[weight].is_bytes;
    traces_visit(profile, &weighed, add_trace, &walk);
    free(walk.named);
}
