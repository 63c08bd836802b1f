#include "report/analysis/tally.h"

#include <string.h>

#include "base/containers.h"
#include "base/sort.h"
#include "report/analysis/call_counts.h"
#include "report/analysis/owners.h"
#include "report/analysis/wait_places.h"
#include "report/reading/kernel_work.h"

const char *const wait_cause_names[WAIT_CAUSE_COUNT] = {"disk", "network", "sleep", "lock",
                                                        "gil",  "cpu",     "other"};
const char *const wait_cause_labels[WAIT_CAUSE_COUNT] = {"disk", "net/pipe", "sleep", "lock",
                                                         "GIL",  "no CPU",   "other"};

struct line_entry {
    struct place key;
    uint32_t value; /* in the tally's lines */
};

/* A line's or function's total. Every frame adds to one, so they are kept small, for the cache. */
struct total {
    uint64_t samples;
    uint32_t seen;     /* the last trace that added to it, so that recursion adds once */
    uint32_t function; /* of a line */
};

struct call_key {
    uint32_t callee, caller;
};

struct builder {
    const struct profile *profile;
    bool roll_up;
    struct tally *tally;
    charge_observer *observe;
    void *context;
    struct charge charge; /* of the current trace */
    struct line_entry *line_index;
    struct itemiser *itemiser;
    struct wait_index *waits;
    struct call_counts *calls;
    bool *idle;
    struct {
        struct call_key key;
        uint64_t value;
    } * named_callers;
    uint32_t *frame_lines; /* by frame: 1 + its place in the tally's lines, once known */
    struct total *line_totals, *function_totals;
    uint32_t trace_number;
};

static void find_line(struct builder *builder, uint32_t frame, enum standing standing)
{
    struct place key = place_of_frame(builder->profile, frame);
    /* A stack with nothing but runtimes on it is charged to a function, not to a line. */
    if (standing == STANDING_RUNTIME && builder->roll_up)
        key.source = key.line = 0;
    if (hmgeti(builder->line_index, key) < 0) {
        hmput(builder->line_index, key, (uint32_t)arrlen(builder->tally->lines));
        struct line_tally line = {.function = key.function, .source = key.source, .line = key.line};
        arrput(builder->tally->lines, line);
        arrput(builder->line_totals, (struct total){.function = key.function});
    }
    builder->frame_lines[frame] = hmget(builder->line_index, key) + 1;
}

static inline uint32_t line_of(struct builder *builder, const struct trace *trace, size_t place)
{
    uint32_t frame = trace->frames[place];
    if (!builder->frame_lines[frame])
        find_line(builder, frame, trace->standings[place]);
    return builder->frame_lines[frame] - 1;
}

static void charge_overhead(struct builder *builder, const struct trace *trace,
                            enum overhead overhead, struct function_tally *function)
{
    cost_add(&builder->tally->overheads[overhead], &trace->cost);
    function->overhead += cost_cpu(&trace->cost);
}

static struct function_tally *function_of(const struct builder *builder, uint32_t frame)
{
    const struct profile *profile = builder->profile;
    return &builder->tally->functions[profile->functions[profile->frames[frame].function].merged];
}

/* Adds the trace's waits to their threads and to `line`, which may be NULL. */
static void add_waits(struct builder *builder, const struct trace *trace, struct line_tally *line)
{
    struct tally *tally = builder->tally;
    struct wait_context context = wait_context_of(tally->wait_roles, trace);
    for (size_t i = 0; i < trace->sample_count; i++) {
        const struct sample_row *sample = &trace->samples[i]->row;
        if (!sample_is_wait(sample->kind))
            continue;
        enum wait_role role = wait_role_of(tally->wait_roles, &context, sample);
        enum wait_cause cause = sample_kinds[sample->kind].cause;
        builder->idle[i] = role_is_idle(role);
        uint64_t idle_ns = builder->idle[i] ? sample->ns : 0;
        tally->threads[sample->thread].idle_wait_ns += idle_ns;
        tally->idle_wait_ns += idle_ns;
        if (!line)
            continue;
        cost_add_wait(&line->idle, cause, idle_ns);
        struct wait_place place = {
            line->function,
            line->source,
            line->line,
            .cause = cause,
            .role = role,
            .stopped = sample->kind == SAMPLE_WAIT_STOPPED,
            .for_events = cause == WAIT_NETWORK && context.awaited == AWAITED_EVENTS,
        };
        /* A wait for a CPU says nothing about the line at which it began. */
        if (cause != WAIT_CPU)
            wait_index_add(builder->waits, trace, place, sample);
    }
}

static void add_lead(struct builder *builder, const struct trace *trace)
{
    uint32_t place = line_of(builder, trace, trace->leading_depth - 1);
    builder->tally->lines[place].led += cost_cpu(&trace->cost);
    function_of(builder, trace->frames[trace->leading_depth - 1])->led += cost_cpu(&trace->cost);
    itemiser_add_lead(builder->itemiser, trace, place);
}

/* A function of a stripped binary is known by the nearest caller that has a name. */
static void add_unnamed(struct builder *builder, const struct trace *trace, size_t charged)
{
    builder->tally->unnamed += cost_cpu(&trace->cost);
    size_t depth = charged;
    while (depth > 0 &&
           (trace->standings[depth - 1] == STANDING_RUNTIME ||
            function_is_unnamed(frame_function(builder->profile, trace->frames[depth - 1]))))
        depth--;
    if (!depth)
        return;
    struct call_key key = {function_of(builder, trace->frames[charged])->function,
                           function_of(builder, trace->frames[depth - 1])->function};
    uint64_t samples = hmget(builder->named_callers, key) + cost_cpu(&trace->cost);
    hmput(builder->named_callers, key, samples);
}

static void add_details(struct builder *builder, const struct trace *trace, uint32_t place)
{
    struct line_tally *line = &builder->tally->lines[place];
    uint64_t cpu = cost_cpu(&trace->cost);
    builder->charge.beneath = itemiser_add(builder->itemiser, trace, place);
    if (trace->phase == PHASE_IMPORTING)
        line->importing += cpu;
    if (trace->phase == PHASE_WORK && trace_package_start(trace) < trace->depth)
        line->in_packages += cpu;
    if (trace->user_depth == trace->depth && (trace_marks(trace, trace->depth - 1) & HAS_PYTHON)) {
        line->interpreting.all += (double)cpu;
        line->interpreting.in_bytecode += trace->in_bytecode ? (double)cpu : 0;
    }
    if (trace->leading_depth && cpu)
        add_lead(builder, trace);
}

static void charge(struct builder *builder, const struct trace *trace)
{
    bool rolled_up = builder->roll_up && trace->user_depth;
    size_t charged = (rolled_up ? trace->user_depth : trace->depth) - 1;
    uint32_t frame = trace->frames[charged];
    builder->charge.paying = charged;

    struct function_tally *function = function_of(builder, frame);
    cost_add(&function->cost, &trace->cost);
    if (builder->roll_up && !rolled_up && trace_overhead(trace) != OVERHEAD_COUNT) {
        charge_overhead(builder, trace, trace_overhead(trace), function);
        add_waits(builder, trace, NULL);
        return;
    }
    uint32_t place = line_of(builder, trace, charged);
    struct line_tally *line = &builder->tally->lines[place];
    cost_add(&line->cost, &trace->cost);
    line->is_projects |= trace->standings[charged] == STANDING_PROJECT;
    builder->charge.has_line = line->line != 0;
    add_waits(builder, trace, line);
    if (trace->phase != PHASE_WORK) {
        function->start_up += cost_cpu(&trace->cost);
        line->start_up += cost_cpu(&trace->cost);
        builder->tally->start_up_on_lines[phase_overhead(trace->phase)] += cost_cpu(&trace->cost);
    }
    if (line->line && builder->profile->frames[frame].approximate) {
        line->approximate += cost_cpu(&trace->cost);
        builder->tally->approximate += cost_cpu(&trace->cost);
    }
    const struct function_row *row = frame_function(builder->profile, frame);
    if (row->object && function_is_unnamed(row))
        add_unnamed(builder, trace, charged);
    if (rolled_up)
        add_details(builder, trace, place);
}

static void add_totals(struct builder *builder, const struct trace *trace, size_t start)
{
    uint64_t cpu = cost_cpu(&trace->cost);
    uint32_t number = ++builder->trace_number;
    for (size_t i = start; i < trace->depth; i++) {
        uint32_t place = line_of(builder, trace, i);
        struct total *line = &builder->line_totals[place];
        struct total *function = &builder->function_totals[line->function];
        line->samples += line->seen == number || trace->interrupt ? 0 : cpu;
        function->samples += function->seen == number ? 0 : cpu;
        line->seen = function->seen = number;
    }
}

static void gather_totals(const struct builder *builder)
{
    for (size_t i = 0; i < arrlenu(builder->line_totals); i++)
        builder->tally->lines[i].total = builder->line_totals[i].samples;
    array_each (function, builder->tally->functions)
        function->total = builder->function_totals[function->function].samples;
    map_each (entry, builder->named_callers) {
        struct function_tally *callee = &builder->tally->functions[entry->key.callee];
        if (entry->value * 2 > cost_cpu(&callee->cost))
            callee->caller = entry->key.caller;
    }
}

/* The interrupted code did not cause it, so only the kernel's frames count. */
static void charge_interrupt(struct builder *builder, const struct trace *trace)
{
    static const uint32_t unknown_frame = 0;
    static const uint8_t unknown_standing = STANDING_RUNTIME;
    struct trace handler = *trace;
    size_t start = trace_kernel_start(builder->profile, trace);
    builder->charge.first = start;
    builder->charge.paying = trace->depth - (start < trace->depth);
    if (start == trace->depth) {
        handler.frames = &unknown_frame;
        handler.standings = &unknown_standing;
        handler.depth = 1;
        start = 0;
    }
    struct function_tally *function = function_of(builder, handler.frames[handler.depth - 1]);
    cost_add(&function->cost, &trace->cost);
    charge_overhead(builder, trace, OVERHEAD_INTERRUPT, function);
    add_totals(builder, &handler, start);
}

static void add_trace(const struct trace *trace, void *context)
{
    struct builder *builder = context;
    struct tally *tally = builder->tally;
    cost_add(&tally->cost, &trace->cost);
    tally->categories[trace->category] += cost_cpu(&trace->cost);
    tally->phases[trace->phase] += cost_cpu(&trace->cost);
    tally->working[trace->category] += trace->phase == PHASE_WORK ? cost_cpu(&trace->cost) : 0;
    arrsetlen(builder->idle, trace->sample_count);
    for (size_t i = 0; i < trace->sample_count; i++) {
        const struct sample_row *sample = &trace->samples[i]->row;
        uint64_t cpu = sample_is_cpu(sample->kind) ? sample->count : 0;
        uint64_t idle = trace->idle_worker && !trace->interrupt ? cpu : 0;
        cost_add_sample(&tally->threads[sample->thread].cost, sample);
        tally->threads[sample->thread].idle_worker += idle;
        tally->idle_worker += idle;
        tally->cuts[sample->cut] += cpu;
        builder->idle[i] = false;
    }
    builder->charge = (struct charge){.idle = builder->idle};
    if (trace->interrupt) {
        charge_interrupt(builder, trace);
    } else {
        charge(builder, trace);
        add_totals(builder, trace, 0);
    }
    call_counts_add_trace(builder->calls, trace);
    if (builder->observe)
        builder->observe(trace, &builder->charge, builder->context);
}

static int compare_lines(const void *left, const void *right)
{
    const struct line_tally *a = left, *b = right;
    int order = descending(cost_cpu(&a->cost), cost_cpu(&b->cost));
    if (!order)
        order = descending(a->total, b->total);
    if (!order)
        order = descending(b->function, a->function);
    if (!order)
        order = descending(b->source, a->source);
    return order ? order : descending(b->line, a->line);
}

static int compare_functions(const void *left, const void *right)
{
    const struct function_tally *a = left, *b = right;
    int order = descending(cost_cpu(&a->cost), cost_cpu(&b->cost));
    if (!order)
        order = descending(a->total, b->total);
    return order ? order : descending(b->function, a->function);
}

static void line_clear(struct line_tally *line)
{
    arrfree(line->beneath);
    arrfree(line->leads);
    call_tree_free(line->calls);
}

static void rank_code(struct tally *tally)
{
    for (size_t i = arrlenu(tally->lines); i-- > 0;) {
        if (cost_is_zero(&tally->lines[i].cost) && !tally->lines[i].total) {
            line_clear(&tally->lines[i]);
            arrdelswap(tally->lines, i);
        }
    }
    SORT(tally->lines, compare_lines);
    array_each (line, tally->lines)
        arrput(tally->functions[line->function].lines, line);
    for (size_t i = arrlenu(tally->functions); i-- > 0;) {
        if (cost_is_zero(&tally->functions[i].cost) && !tally->functions[i].total) {
            arrfree(tally->functions[i].lines);
            arrdelswap(tally->functions, i);
        }
    }
    SORT(tally->functions, compare_functions);
}

static void sum_intervals(struct tally *tally, const struct query *query)
{
    for (size_t id = 1; id < arrlenu(tally->profile->intervals); id++) {
        const struct interval_row *interval = &tally->profile->intervals[id];
        if (!query_keeps_interval(query, interval))
            continue;
        /* A directory of recordings has gaps where nothing was recording. */
        if (interval->end_ns > interval->start_ns)
            tally->wall_ns += interval->end_ns - interval->start_ns;
        tally->walked_in_kernel += interval->walked_in_kernel;
        tally->walked_from_copy += interval->walked_from_copy;
        tally->lost += interval->lost;
        tally->counted_ns += interval->counted_ns;
        tally->cache_misses += interval->cache_misses;
    }
}

struct tally *tally_build(const struct profile *profile, const struct query *query)
{
    return tally_build_observed(profile, query, NULL, NULL);
}

struct tally *tally_build_observed(const struct profile *profile, const struct query *query,
                                   charge_observer *observe, void *context)
{
    struct tally *tally = xcalloc(1, sizeof(*tally));
    tally->profile = profile;
    tally->threads = owners_new(arrlenu(profile->threads));
    tally->kernel_work = kernel_work_new(profile);
    tally->texts = source_texts_new(profile);
    tally->wait_roles = wait_roles_new(profile, tally->texts);
    struct builder builder = {
        .profile = profile,
        .roll_up = !query->no_roll_up,
        .tally = tally,
        .observe = observe,
        .context = context,
        .itemiser = itemiser_new(tally),
        .waits = wait_index_new(tally),
        .calls = call_counts_new(profile, query),
        .frame_lines = xcalloc(arrlenu(profile->frames), sizeof(uint32_t)),
        .function_totals = xcalloc(arrlenu(profile->functions), sizeof(struct total)),
    };
    for (uint32_t id = 0; id < arrlenu(profile->functions); id++)
        arrput(tally->functions, (struct function_tally){.function = id});
    struct query with_memory = *query;
    with_memory.with_memory = true;
    traces_visit_charged(profile, &with_memory, add_trace, &builder);
    gather_totals(&builder);
    call_counts_finish(builder.calls, tally->functions);
    itemiser_finish(builder.itemiser);
    wait_index_finish(builder.waits);
    rank_code(tally);
    owners_sum(tally);
    sum_intervals(tally, query);
    tally->span_ns = owners_span_ns(tally);

    hmfree(builder.line_index);
    hmfree(builder.named_callers);
    arrfree(builder.idle);
    arrfree(builder.line_totals);
    free(builder.frame_lines);
    free(builder.function_totals);
    return tally;
}

void tally_free(struct tally *tally)
{
    if (!tally)
        return;
    array_each (line, tally->lines)
        line_clear(line);
    array_each (name, tally->names)
        free(*name);
    array_each (function, tally->functions)
        arrfree(function->lines);
    kernel_work_free(tally->kernel_work);
    wait_roles_free(tally->wait_roles);
    source_texts_free(tally->texts);
    arrfree(tally->names);
    arrfree(tally->waits);
    arrfree(tally->lines);
    arrfree(tally->functions);
    arrfree(tally->threads);
    arrfree(tally->processes);
    arrfree(tally->containers);
    free(tally);
}

static int compare_work(const void *left, const void *right)
{
    const struct function_tally *a = *(const struct function_tally *const *)left;
    const struct function_tally *b = *(const struct function_tally *const *)right;
    if (function_work(a) != function_work(b))
        return function_work(a) > function_work(b) ? -1 : 1;
    return (a > b) - (a < b);
}

const struct function_tally **tally_rank_by_work(const struct tally *tally)
{
    const struct function_tally **ranked = NULL;
    for (size_t i = 0; i < arrlenu(tally->functions); i++)
        if (function_work(&tally->functions[i]))
            arrput(ranked, &tally->functions[i]);
    SORT(ranked, compare_work);
    return ranked;
}
