#include "report/analysis/tally.h"

#include <string.h>

#include "base/containers.h"
#include "base/sort.h"
#include "base/strings.h"
#include "report/analysis/idle.h"
#include "report/analysis/kernel_work.h"
#include "report/analysis/owners.h"
#include "report/analysis/traces.h"

const char *const overhead_names[OVERHEAD_COUNT] = {"compiling", "idle workers", "interrupts",
                                                    "the interpreter, outside Python code"};

const char *const wait_cause_names[WAIT_CAUSE_COUNT] = {"disk", "network", "sleep", "lock",
                                                        "gil",  "cpu",     "other"};
const char *const wait_cause_labels[WAIT_CAUSE_COUNT] = {"disk", "net/pipe", "sleep", "lock",
                                                         "GIL",  "no CPU",   "other"};

struct line_key {
    uint32_t function, source, line;
};

struct line_entry {
    struct line_key key;
    uint32_t value; /* in the tally's lines */
};

/* One line of one thing beneath a charged line. */
struct part_key {
    const char *name;
    uint32_t charged; /* in the tally's lines */
    uint32_t source, line;
    uint32_t zero;
};

struct part {
    struct part_key key;
    struct cost value;
};

/* A line's or function's total. Every frame adds to one, so they are kept small, for the cache. */
struct total {
    uint64_t samples;
    uint32_t seen;     /* the last trace that added to it, so that recursion adds once */
    uint32_t function; /* of a line */
};

struct builder {
    const struct profile *profile;
    bool roll_up;
    struct tally *tally;
    charge_observer *observe;
    void *context;
    struct charge charge; /* of the current trace */
    struct line_entry *line_index;
    struct part *parts;
    uint32_t *frame_lines; /* by frame: 1 + its place in the tally's lines, once known */
    struct total *line_totals, *function_totals;
    uint32_t trace_number;
};

static void find_line(struct builder *builder, uint32_t frame)
{
    const struct frame_row *row = &builder->profile->frames[frame];
    struct line_key key = {.function = builder->profile->functions[row->function].merged};
    /* A stack with nothing of the user's is charged to a function, not to a line. */
    if (row->source && row->line && (row->user || !builder->roll_up)) {
        key.source = row->source;
        key.line = row->line;
    }
    if (hmgeti(builder->line_index, key) < 0) {
        hmput(builder->line_index, key, (uint32_t)arrlen(builder->tally->lines));
        struct line_tally line = {.function = key.function, .source = key.source, .line = key.line};
        arrput(builder->tally->lines, line);
        arrput(builder->line_totals, (struct total){.function = key.function});
    }
    builder->frame_lines[frame] = hmget(builder->line_index, key) + 1;
}

static inline uint32_t line_of(struct builder *builder, uint32_t frame)
{
    if (!builder->frame_lines[frame])
        find_line(builder, frame);
    return builder->frame_lines[frame] - 1;
}

/* Apart from being an interrupt; OVERHEAD_COUNT if it is none. */
static enum overhead trace_overhead(const struct trace *trace)
{
    return trace->category == CATEGORY_COMPILE ? OVERHEAD_COMPILE
           : trace->idle_worker                ? OVERHEAD_IDLE_WORKER
           : trace->bare_interpreter           ? OVERHEAD_INTERPRETER
                                               : OVERHEAD_COUNT;
}

static bool imports(const struct profile *profile, uint32_t frame)
{
    return ends_with(frame_function(profile, frame)->name, "._find_and_load") ||
           ends_with(frame_function(profile, frame)->name, "._handle_fromlist");
}

/* NumPy passes each call of its Python functions through one C function, which names none. */
static size_t first_callee(const struct profile *profile, const struct trace *trace, size_t charged)
{
    const char *name = frame_function(profile, trace->frames[charged + 1])->name;
    return charged + 1 + (charged + 2 < trace->depth && strcmp(name, "dispatcher_vectorcall") == 0);
}

static void itemise(struct builder *builder, const struct trace *trace, size_t charged)
{
    const struct profile *profile = builder->profile;
    struct part_key key = {.charged = line_of(builder, trace->frames[charged])};
    size_t kernel = trace_kernel_start(profile, trace);
    if (trace_overhead(trace) != OVERHEAD_COUNT) {
        key.name = overhead_names[trace_overhead(trace)];
    } else if (charged + 1 < trace->depth && imports(profile, trace->frames[charged + 1])) {
        key.name = "importing";
    } else if (trace->category == CATEGORY_DISPATCH) {
        key.name = category_names[CATEGORY_DISPATCH];
    } else if (charged + 1 == trace->depth) {
        return;
    } else if (kernel < trace->depth) {
        key.name = kernel_work_of(builder->tally->kernel_work, trace);
    } else {
        size_t first = first_callee(profile, trace, charged);
        const struct frame_row *callee = &profile->frames[trace->frames[first]];
        key.name = profile->functions[callee->function].row.name;
        key.source = callee->line ? callee->source : 0;
        key.line = callee->source ? callee->line : 0;
        call_tree_add(&builder->tally->lines[key.charged].calls, profile, trace, first);
    }
    builder->charge.beneath =
        (struct beneath){.name = key.name, .source = key.source, .line = key.line};
    struct cost cost = hmget(builder->parts, key);
    cost_add(&cost, &trace->cost);
    hmput(builder->parts, key, cost);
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

static void charge(struct builder *builder, const struct trace *trace, const struct cost *idle)
{
    const struct frame_row *frames = builder->profile->frames;
    bool rolled_up = builder->roll_up && trace->user_depth;
    size_t charged = (rolled_up ? trace->user_depth : trace->depth) - 1;
    uint32_t frame = trace->frames[charged];
    builder->charge.paying = charged;

    struct function_tally *function = function_of(builder, frame);
    cost_add(&function->cost, &trace->cost);
    if (builder->roll_up && !rolled_up && trace_overhead(trace) != OVERHEAD_COUNT) {
        charge_overhead(builder, trace, trace_overhead(trace), function);
        return;
    }
    uint32_t place = line_of(builder, frame);
    struct line_tally *line = &builder->tally->lines[place];
    cost_add(&line->cost, &trace->cost);
    builder->charge.has_line = line->line != 0;
    cost_add(&line->idle, idle);
    if (trace->importing || trace->category == CATEGORY_COMPILE)
        function->start_up += cost_cpu(&trace->cost);
    if (line->line && frames[frame].approximate) {
        line->approximate += cost_cpu(&trace->cost);
        builder->tally->approximate += cost_cpu(&trace->cost);
    }
    if (rolled_up)
        itemise(builder, trace, charged);
}

static void add_totals(struct builder *builder, const struct trace *trace, size_t start)
{
    uint64_t cpu = cost_cpu(&trace->cost);
    uint32_t number = ++builder->trace_number;
    for (size_t i = start; i < trace->depth; i++) {
        uint32_t place = line_of(builder, trace->frames[i]);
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
}

/* The interrupted code did not cause it, so only the kernel's frames count. */
static void charge_interrupt(struct builder *builder, const struct trace *trace)
{
    static const uint32_t unknown_frame = 0;
    struct trace handler = *trace;
    size_t start = trace_kernel_start(builder->profile, trace);
    builder->charge.first = start;
    builder->charge.paying = trace->depth - (start < trace->depth);
    if (start == trace->depth) {
        handler.frames = &unknown_frame;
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
    struct cost idle_waits = {0};
    for (size_t i = 0; i < trace->sample_count; i++) {
        const struct sample_row *sample = &trace->samples[i]->row;
        uint64_t cpu = sample_is_cpu(sample->kind) ? sample->count : 0;
        uint64_t idle = trace->idle_worker && !trace->interrupt ? cpu : 0;
        cost_add_sample(&tally->threads[sample->thread].cost, sample);
        tally->threads[sample->thread].idle_worker += idle;
        tally->idle_worker += idle;
        tally->cuts[sample->cut] += cpu;
        if (wait_is_idle(tally->profile, tally->parked, trace, sample)) {
            tally->threads[sample->thread].idle_wait_ns += sample->ns;
            cost_add_sample(&idle_waits, sample);
        }
    }
    tally->idle_wait_ns += idle_waits.wait_ns;
    builder->charge = (struct charge){0};
    if (trace->interrupt) {
        charge_interrupt(builder, trace);
    } else {
        charge(builder, trace, &idle_waits);
        add_totals(builder, trace, 0);
    }
    if (builder->observe)
        builder->observe(trace, &builder->charge, builder->context);
}

static int compare_parts(const void *left, const void *right)
{
    const struct part *a = left, *b = right;
    int order = descending(a->key.charged, b->key.charged);
    if (!order)
        order = strcmp(a->key.name, b->key.name);
    if (!order)
        order = !a->key.line - !b->key.line;
    if (!order)
        order = descending(cost_cpu(&a->value), cost_cpu(&b->value));
    return order ? order : descending(b->key.line, a->key.line);
}

static int compare_beneath(const void *left, const void *right)
{
    const struct beneath *a = left, *b = right;
    int order = descending(cost_cpu(&a->cost), cost_cpu(&b->cost));
    return order ? order : strcmp(a->name, b->name);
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

/* Sorting leaves `parts` of no use as a map. */
static void gather_beneath(struct builder *builder)
{
    if (builder->parts)
        qsort(builder->parts, hmlenu(builder->parts), sizeof(struct part), compare_parts);
    map_each (part, builder->parts) {
        struct line_tally *line = &builder->tally->lines[part->key.charged];
        if (!line->beneath || strcmp(arrlast(line->beneath).name, part->key.name) != 0) {
            struct beneath item = {
                .name = part->key.name, .source = part->key.source, .line = part->key.line};
            arrput(line->beneath, item);
        }
        cost_add(&arrlast(line->beneath).cost, &part->value);
    }
    array_each (line, builder->tally->lines) {
        SORT(line->beneath, compare_beneath);
        call_tree_rank(line->calls);
    }
}

static void rank_code(struct tally *tally)
{
    for (size_t i = arrlenu(tally->lines); i-- > 0;) {
        if (cost_is_zero(&tally->lines[i].cost) && !tally->lines[i].total) {
            arrfree(tally->lines[i].beneath);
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
    tally->parked = idle_find_parked(profile);
    struct builder builder = {
        .profile = profile,
        .roll_up = !query->no_roll_up,
        .tally = tally,
        .observe = observe,
        .context = context,
        .frame_lines = xcalloc(arrlenu(profile->frames), sizeof(uint32_t)),
        .function_totals = xcalloc(arrlenu(profile->functions), sizeof(struct total)),
    };
    for (uint32_t id = 0; id < arrlenu(profile->functions); id++)
        arrput(tally->functions, (struct function_tally){.function = id});
    traces_visit(profile, query, add_trace, &builder);
    gather_totals(&builder);
    gather_beneath(&builder);
    rank_code(tally);
    owners_sum(tally);
    sum_intervals(tally, query);
    tally->span_ns = owners_span_ns(tally);

    hmfree(builder.line_index);
    hmfree(builder.parts);
    arrfree(builder.line_totals);
    free(builder.frame_lines);
    free(builder.function_totals);
    return tally;
}

void tally_free(struct tally *tally)
{
    if (!tally)
        return;
    array_each (line, tally->lines) {
        arrfree(line->beneath);
        call_tree_free(line->calls);
    }
    array_each (function, tally->functions)
        arrfree(function->lines);
    kernel_work_free(tally->kernel_work);
    free(tally->parked);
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
