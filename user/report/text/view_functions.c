/* The table of functions. */
#include <string.h>

#include "base/clock.h"
#include "base/sort.h"
#include "report/analysis/call_paths.h"
#include "report/text/view_calls.h"
#include "report/text/views.h"

static uint64_t sort_value(const struct function_tally *function,
                           const struct report_options *options)
{
    switch (options->sort) {
    case SORT_TOTAL:
        return function->total;
    case SORT_USER:
        return function->cost.user;
    case SORT_SYS:
        return function->cost.sys;
    case SORT_WAIT:
        return function->cost.wait_ns;
    default:
        return weights[options->weight].amount(&function->cost);
    }
}

static int compare_functions(const void *left, const void *right, void *context)
{
    const struct page *page = context;
    const struct function_tally *a = *(const struct function_tally *const *)left;
    const struct function_tally *b = *(const struct function_tally *const *)right;
    const struct function *functions = page->profile->functions;
    enum sort_key key = page->options->sort;
    int order = key == SORT_NAME
                    ? strcmp(functions[a->function].row.name, functions[b->function].row.name)
                    : descending(sort_value(a, page->options), sort_value(b, page->options));
    return order ? order : (a > b) - (a < b);
}

void functions_sort(const struct page *page, const struct function_tally **functions)
{
    if (functions)
        qsort_r(functions, arrlenu(functions), sizeof(struct function_tally *), compare_functions,
                (void *)page);
}

const struct function_tally **functions_sorted(const struct page *page)
{
    const struct function_tally **sorted = NULL;
    array_each (function, page->tally->functions)
        if (function->total || !cost_is_only_memory(&function->cost))
            arrput(sorted, function);
    functions_sort(page, sorted);
    return sorted;
}

void page_amount(struct page *page, uint64_t amount)
{
    struct scale scale = page_scale(page);
    page_percent(page, scale_percent(&scale, amount));
    page_print(page, STYLE_PLAIN, "%9s", scale_figure(&scale, amount).text);
}

void print_weight(struct page *page)
{
    struct scale scale = page_scale(page);
    if (scale.weight == WEIGHT_CPU)
        return;
    page_end_line(page);
    page_print(page, STYLE_PLAIN, "Shares are of %s %s of %s, summed over %s.",
               scale_figure(&scale, scale.whole).text, scale_unit(&scale),
               weights[scale.weight].noun,
               weights[scale.weight].is_bytes ? "processes" : "threads");
    page_end_line(page);
}

void page_callable(struct page *page, enum style style, uint32_t callable)
{
    enum overhead overhead = callable_overhead(page->profile, callable);
    if (overhead == OVERHEAD_COUNT)
        page_function(page, style, callable, true);
    else
        page_print(page, style, "(%s)", overhead_names[overhead]);
}

void print_left_out(struct page *page, size_t count)
{
    if (!count)
        return;
    page_end_line(page);
    page_print(page, STYLE_DIM, "and %s more: see them with --limit, or choose with --function",
               count_text(count).text);
    page_end_line(page);
}

static void print_function(struct page *page, const struct function_tally *function, bool waits,
                           bool calls)
{
    page_cost(page, &function->cost);
    page_print(page, STYLE_PLAIN, "%9.3f", tally_seconds(page->tally, cost_cpu(&function->cost)));
    page_share(page, function->total);
    page_print(page, STYLE_PLAIN, "%9.3f", tally_seconds(page->tally, function->total));
    if (waits && function->cost.wait_ns)
        page_print(page, STYLE_PLAIN, "%9.3f", (double)function->cost.wait_ns / NS_PER_S);
    else if (waits)
        page_print(page, STYLE_PLAIN, "%9s", "");
    bool is_counted = function->calls.count > 0;
    if (calls) {
        page_print(page, STYLE_PLAIN, "%9s",
                   is_counted ? rate_text(function->calls.per_s).text : "");
        page_right(page, STYLE_PLAIN, is_counted ? duration_text(function->calls.each_s).text : "",
                   9);
    }
    page_print(page, STYLE_PLAIN, "   ");
    page_function(page, STYLE_PLAIN, function->function, false);
    page_print(page, STYLE_DIM, "   %s", short_path(page_function_file(page, function->function)));
    page_end_line(page);
}

void view_functions(struct page *page)
{
    bool waits = page->tally->cost.wait_ns > 0, calls = false;
    array_each (function, page->tally->functions)
        calls |= function->calls.count > 0;
    page_end_line(page);
    page_print(page, STYLE_DIM, "%*s%*s%9s%*s%9s%s%s   function", SHARE_WIDTH, "user", SHARE_WIDTH,
               "sys", "self s", SHARE_WIDTH, "total", "total s", waits ? "   wait s" : "",
               calls ? "  calls/s   a call" : "");
    page_end_line(page);
    const struct function_tally **sorted = functions_sorted(page);
    size_t count = arrlenu(sorted), limit = page->options->limit;
    size_t shown = limit && limit < count ? limit : count;
    for (size_t i = 0; i < shown; i++)
        print_function(page, sorted[i], waits, calls);
    print_left_out(page, count - shown);
    arrfree(sorted);
}
