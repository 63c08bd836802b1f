/*
 * The callers and callees of single functions. A sample counts once on each side, so that each side
 * adds up even with recursion: for the caller of the outermost call, and the callee of the
 * innermost.
 */
#include "base/sort.h"
#include "report/analysis/call_paths.h"
#include "report/text/view_calls.h"

enum {
    DEFAULT_LIMIT = 10
};

#define NOBODY UINT32_MAX

struct edge {
    struct call_step key; /* the other function or NOBODY, and the line that makes the call */
    uint64_t value;
};

struct neighbours {
    struct edge *callers, *callees;
    uint64_t total;
    bool recursive;
    uint32_t caller_seen, callee_seen; /* the last path that counted */
};

struct graph {
    struct neighbours *functions; /* by callable */
    uint32_t path_number;
};

static void add_edge(struct edge **edges, struct call_step key, uint64_t amount)
{
    uint64_t sum = hmget(*edges, key) + amount;
    hmput(*edges, key, sum);
}

static void add_path(const struct call_path *path, void *context)
{
    static const struct call_step nobody = {.callable = NOBODY};
    struct graph *graph = context;
    uint32_t number = ++graph->path_number;
    for (size_t i = 0; i < path->depth; i++) {
        struct neighbours *function = &graph->functions[path->steps[i].callable];
        function->recursive |= function->caller_seen == number;
        if (function->caller_seen == number)
            continue;
        function->caller_seen = number;
        function->total += path->amount;
        add_edge(&function->callers, i ? path->steps[i - 1] : nobody, path->amount);
    }
    for (size_t i = path->depth; i-- > 0;) {
        struct neighbours *function = &graph->functions[path->steps[i].callable];
        if (function->callee_seen == number)
            continue;
        function->callee_seen = number;
        struct call_step call = nobody;
        if (i + 1 < path->depth) {
            call = path->steps[i];
            call.callable = path->steps[i + 1].callable;
        }
        add_edge(&function->callees, call, path->amount);
    }
}

static int compare_edges(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;
    int order = descending(a->value, b->value);
    if (!order)
        order = descending(b->key.callable, a->key.callable);
    return order ? order : descending(b->key.line, a->key.line);
}

static void print_time(struct page *page, uint64_t amount, const char *label)
{
    page_amount(page, amount);
    page_print(page, STYLE_DIM, "   %-11s", label);
}

/* Sorting leaves `edges` of no use as a map. */
static void print_edges(struct page *page, struct edge *edges, uint64_t total, bool callers)
{
    const char *label = callers ? "called by" : "calls";
    uint64_t rest = 0;
    if (edges)
        qsort(edges, hmlenu(edges), sizeof(*edges), compare_edges);
    map_each (edge, edges) {
        if (100.0 * (double)edge->value < page_least_percent(page) * (double)total) {
            rest += edge->value;
            continue;
        }
        bool nobody = edge->key.callable == NOBODY;
        print_time(page, edge->value, nobody ? "" : label);
        if (nobody)
            page_print(page, STYLE_DIM, callers ? "(the stack starts here)" : "(its own code)");
        else
            page_callable(page, STYLE_PLAIN, edge->key.callable);
        if (edge->key.line)
            page_print(page, STYLE_DIM, "   at %s:%u",
                       short_path(page->profile->sources[edge->key.source].path), edge->key.line);
        page_end_line(page);
    }
    if (rest) {
        print_time(page, rest, label);
        page_print(page, STYLE_DIM, "others");
        page_end_line(page);
    }
}

static void print_function(struct page *page, uint32_t id, const struct neighbours *function)
{
    struct scale scale = page_scale(page);
    page_end_line(page);
    page_function(page, STYLE_BOLD, id, false);
    page_print(page, STYLE_BOLD, "   %.1f%%   %s %s", scale_percent(&scale, function->total),
               scale_figure(&scale, function->total).text, scale_unit(&scale));
    page_print(page, STYLE_DIM, "%s   %s", function->recursive ? "   (recursive)" : "",
               short_path(page_function_file(page, id)));
    page_end_line(page);
    print_edges(page, function->callers, function->total, true);
    print_edges(page, function->callees, function->total, false);
}

static bool is_wanted(const struct page *page, uint32_t id, const struct neighbours *function)
{
    const struct query *query = &page->options->query;
    struct scale scale = page_scale(page);
    if (!function->total)
        return false;
    if (query->functions)
        return query_matches_function(query, &page->profile->functions[id].row);
    return scale_percent(&scale, function->total) >= page_least_percent(page);
}

static int compare_totals(const void *left, const void *right)
{
    const struct function_tally *a = left, *b = right;
    return descending(a->total, b->total) ?: descending(b->function, a->function);
}

/* With the graph's totals, the largest first. The tally lacks callers that only lead to waits. */
static struct function_tally *list_wanted(const struct page *page, const struct graph *graph)
{
    size_t count = arrlenu(page->profile->functions);
    const struct cost **costs = xcalloc(count, sizeof(struct cost *));
    array_each (function, page->tally->functions)
        costs[function->function] = &function->cost;
    struct function_tally *wanted = NULL;
    for (uint32_t id = 0; id < count; id++) {
        struct function_tally function = {.function = id, .total = graph->functions[id].total};
        if (costs[id])
            function.cost = *costs[id];
        if (is_wanted(page, id, &graph->functions[id]))
            arrput(wanted, function);
    }
    free(costs);
    SORT(wanted, compare_totals);
    return wanted;
}

void view_callers(struct page *page)
{
    size_t callables = arrlenu(page->profile->functions) + OVERHEAD_COUNT;
    struct graph graph = {.functions = xcalloc(callables, sizeof(struct neighbours))};
    call_paths_visit(page->profile, &page->options->query, page->options->weight, add_path, &graph);
    print_weight(page);

    struct function_tally *wanted = list_wanted(page, &graph);
    const struct function_tally **sorted = NULL;
    array_each (function, wanted)
        arrput(sorted, function);
    functions_sort(page, sorted);
    size_t count = arrlenu(sorted), limit = page->options->limit ?: DEFAULT_LIMIT;
    for (size_t i = 0; i < count && i < limit; i++)
        print_function(page, sorted[i]->function, &graph.functions[sorted[i]->function]);
    print_left_out(page, count > limit ? count - limit : 0);
    arrfree(sorted);
    arrfree(wanted);
    for (size_t i = 0; i < callables; i++) {
        hmfree(graph.functions[i].callers);
        hmfree(graph.functions[i].callees);
    }
    free(graph.functions);
}
