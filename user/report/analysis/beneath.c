#include "report/analysis/beneath.h"

#include "base/sort.h"
#include "report/reading/kernel_work.h"
#include "report/reading/public_calls.h"

enum {
    LONGEST_LINE = 1000
};

const char *const overhead_names[OVERHEAD_COUNT] = {
    [OVERHEAD_COMPILE] = "compiling",
    [OVERHEAD_LOADING] = "loading Numba's cache",
    [OVERHEAD_IDLE_WORKER] = "idle workers",
    [OVERHEAD_INTERRUPT] = "interrupts",
    [OVERHEAD_STARTING] = "starting",
    [OVERHEAD_IMPORTING] = "importing",
    [OVERHEAD_EXITING] = "exiting",
    [OVERHEAD_INTERPRETER] = "the interpreter, outside Python code",
};

/* One line of one thing beneath a charged line. */
struct part_key {
    const char *name;
    uint32_t charged; /* in the tally's lines */
    uint32_t source, line;
    uint32_t kernel; /* the package's Numba function that the call led to, which pays; or 0 */
};

struct part {
    struct part_key key;
    struct cost value;
};

struct call_key {
    uint32_t line, function;
};

struct itemiser {
    struct tally *tally;
    const struct profile *profile;
    struct part *parts;
    struct {
        uint32_t key; /* one of the tally's lines */
        char *value;
    } * texts;
    struct {
        struct call_key key;
        const char *value;
    } * names;
};

struct itemiser *itemiser_new(struct tally *tally)
{
    struct itemiser itemiser = {.tally = tally, .profile = tally->profile};
    return xmemdup(&itemiser, sizeof(itemiser));
}

enum overhead phase_overhead(enum phase phase)
{
    static const enum overhead of_phase[PHASE_COUNT] = {
        [PHASE_WORK] = OVERHEAD_COUNT,          [PHASE_STARTING] = OVERHEAD_STARTING,
        [PHASE_IMPORTING] = OVERHEAD_IMPORTING, [PHASE_LOADING] = OVERHEAD_LOADING,
        [PHASE_COMPILING] = OVERHEAD_COMPILE,   [PHASE_EXITING] = OVERHEAD_EXITING,
    };
    return of_phase[phase];
}

enum overhead trace_overhead(const struct trace *trace)
{
    if (trace->idle_worker)
        return OVERHEAD_IDLE_WORKER;
    if (trace->category == CATEGORY_COMPILE || (trace->phase != PHASE_WORK && !trace->user_depth))
        return phase_overhead(trace->phase);
    return trace->bare_interpreter ? OVERHEAD_INTERPRETER : OVERHEAD_COUNT;
}

/* NULL unless it is Python's. */
static const char *text_of(struct itemiser *itemiser, uint32_t line)
{
    if (hmgeti(itemiser->texts, line) < 0) {
        const struct line_tally *row = &itemiser->tally->lines[line];
        size_t size = 0;
        const char *text =
            itemiser->profile->functions[row->function].row.kind == KIND_PYTHON
                ? source_lines_get(source_texts_get(itemiser->tally->texts, row->source), row->line,
                                   &size)
                : NULL;
        hmput(itemiser->texts, line, text && size <= LONGEST_LINE ? xstrndup(text, size) : NULL);
    }
    return hmget(itemiser->texts, line);
}

/* Names the call that the line makes to the frames from `start` to `end`. Returns its place. */
static size_t name_call(struct itemiser *itemiser, const struct trace *trace, size_t start,
                        size_t end, struct part_key *key)
{
    const struct profile *profile = itemiser->profile;
    const char *text = text_of(itemiser, key->charged);
    size_t place = start + public_call_find(profile, trace->frames + start, end - start, text);
    const struct frame_row *callee = &profile->frames[trace->frames[place]];
    struct call_key call = {key->charged, callee->function};
    if (hmgeti(itemiser->names, call) < 0) {
        char *name = public_call_name(profile, &profile->functions[callee->function].row, text);
        arrput(itemiser->tally->names, name);
        hmput(itemiser->names, call, name);
    }
    key->name = hmget(itemiser->names, call);
    key->source = callee->line ? callee->source : 0;
    key->line = callee->source ? callee->line : 0;
    return place;
}

/* Work that is better told by a word than by its functions. `end` is where it starts. */
static const char *label_of(const struct itemiser *itemiser, const struct trace *trace, size_t *end)
{
    size_t start = trace->user_depth;
    for (*end = start; *end < trace->depth; ++*end)
        if (trace_marks(trace, *end) & (HAS_COMPILE | SIGN_IMPORT))
            break;
    if (trace_overhead(trace) != OVERHEAD_COUNT)
        return overhead_names[trace_overhead(trace)];
    if (*end < trace->depth)
        return overhead_names[OVERHEAD_IMPORTING];
    if (trace->category == CATEGORY_DISPATCH)
        return category_names[CATEGORY_DISPATCH];
    if (trace->freeing || (start < trace->depth && (trace_marks(trace, start) & SIGN_FREES) &&
                           (trace_marks(trace, start - 1) & HAS_PYTHON)))
        return BENEATH_FREEING;
    *end = trace_kernel_start(itemiser->profile, trace);
    return *end < trace->depth
               ? kernel_work_of(itemiser->tally->kernel_work, trace->frames, trace->depth)
               : NULL;
}

static void add_part(struct itemiser *itemiser, struct part_key key, const struct trace *trace)
{
    struct cost cost = hmget(itemiser->parts, key);
    cost_add(&cost, &trace->cost);
    hmput(itemiser->parts, key, cost);
}

struct beneath itemiser_add(struct itemiser *itemiser, const struct trace *trace, uint32_t line)
{
    size_t end;
    const char *label = label_of(itemiser, trace, &end);
    struct part_key key = {.charged = line, .name = label};
    /* A runtime's label says enough, but a package's call is named whatever it does. */
    bool names_call = !label || label == overhead_names[OVERHEAD_IMPORTING];
    if ((names_call ? trace->user_depth : trace_package_start(trace)) < end) {
        struct call_chain chain;
        chain.depth = 0;
        size_t place = name_call(itemiser, trace, trace->user_depth, end, &key);
        call_chain_add(&chain, key.name, CALL_NAMED);
        if (label)
            call_chain_add(&chain, label, CALL_LABEL);
        while (!label && ++place < end) {
            const struct function_row *function =
                frame_function(itemiser->profile, trace->frames[place]);
            if (!(trace_marks(trace, place) & SIGN_GLUE))
                call_chain_add(&chain, function->name,
                               function_is_unnamed(function) ? CALL_UNNAMED : CALL_NAMED);
        }
        call_tree_add(&itemiser->tally->lines[line].calls, &chain, cost_cpu(&trace->cost));
    }
    if (key.name)
        add_part(itemiser, key, trace);
    return (struct beneath){.name = key.name, .source = key.source, .line = key.line};
}

void itemiser_add_lead(struct itemiser *itemiser, const struct trace *trace, uint32_t line)
{
    size_t kernel = trace->leading_depth;
    while (!trace_can_pay(trace, kernel))
        kernel++;
    const struct profile *profile = itemiser->profile;
    struct part_key key = {
        .charged = line,
        .kernel = profile->functions[profile->frames[trace->frames[kernel]].function].merged,
    };
    /* The line may call the function itself, with only the dispatcher in between. */
    size_t start = trace->leading_depth;
    while (start < kernel && trace->standings[start] == STANDING_RUNTIME)
        start++;
    name_call(itemiser, trace, start, kernel + 1, &key);
    key.source = key.line = 0;
    add_part(itemiser, key, trace);
}

static int compare_parts(const void *left, const void *right)
{
    const struct part *a = left, *b = right;
    int order = descending(a->key.charged, b->key.charged) ?: strcmp(a->key.name, b->key.name);
    order = order ?: !a->key.line - !b->key.line;
    order = order ?: descending(cost_cpu(&a->value), cost_cpu(&b->value));
    return order ?: descending(b->key.line, a->key.line) ?: descending(b->key.kernel, a->key.kernel);
}

static int compare_beneath(const void *left, const void *right)
{
    const struct beneath *a = left, *b = right;
    return descending(cost_cpu(&a->cost), cost_cpu(&b->cost)) ?: strcmp(a->name, b->name);
}

void itemiser_finish(struct itemiser *itemiser)
{
    /* Sorting leaves `parts` of no use as a map. */
    if (itemiser->parts)
        qsort(itemiser->parts, hmlenu(itemiser->parts), sizeof(struct part), compare_parts);
    map_each (part, itemiser->parts) {
        struct part_key key = part->key;
        struct line_tally *line = &itemiser->tally->lines[key.charged];
        struct beneath **items = key.kernel ? &line->leads : &line->beneath;
        if (!*items || strcmp(arrlast(*items).name, key.name) != 0)
            arrput(*items, ((struct beneath){key.name, key.source, key.line, key.kernel, {0}}));
        cost_add(&arrlast(*items).cost, &part->value);
    }
    array_each (line, itemiser->tally->lines) {
        SORT(line->beneath, compare_beneath);
        SORT(line->leads, compare_beneath);
        call_tree_rank(line->calls);
    }
    map_each (text, itemiser->texts)
        free(text->value);
    hmfree(itemiser->texts);
    hmfree(itemiser->names);
    hmfree(itemiser->parts);
    free(itemiser);
}
