#include "report/text/view_beneath.h"

#include "base/containers.h"
#include "report/analysis/kernel_work.h"
#include "report/text/view_waits.h"
#include "report/text/views.h"

enum {
    BRIEF_ITEMS = 3,
    BRIEF_CALLS = 5,
};

#define PASSED_ON 0.9
#define LEAST_PERCENT 0.5
#define BRIEF_LEAST_CALL_PERCENT 4.0

/* The summary skips a call that only passes its time on. */
static const struct call *shown_for(const struct call *call, bool brief)
{
    while (brief && call->calls &&
           (double)call->calls[0].samples >= PASSED_ON * (double)call->samples)
        call = &call->calls[0];
    return call;
}

/* The rows that the summary gives them. */
static size_t count_calls(const struct page *page, const struct call *calls, double least)
{
    size_t count = 0;
    array_each (call, calls)
        if (tally_percent(page->tally, call->samples) >= least)
            count += 1 + count_calls(page, shown_for(call, true)->calls, least);
    return count;
}

/* The share that a call needs to be shown. The summary raises it until the tree fits. */
static double least_call(const struct page *page, const struct call *calls, bool brief)
{
    double least = brief ? BRIEF_LEAST_CALL_PERCENT : LEAST_PERCENT;
    while (brief && count_calls(page, calls, least) > BRIEF_CALLS && least <= 100)
        least += 1;
    return least;
}

/* What Numba's library calls on its way is rarely worth the summary's rows. */
static const struct call *calls_of(const struct page *page, const struct line_tally *line,
                                   const struct beneath *item, bool brief)
{
    if (brief && page->profile->functions[line->function].row.kind != KIND_PYTHON)
        return NULL;
    return call_tree_beneath(line->calls, item->name);
}

static size_t brief_items(const struct page *page, const struct line_tally *line)
{
    size_t count = 0;
    while (line && count < arrlenu(line->beneath) && count < BRIEF_ITEMS &&
           tally_percent(page->tally, cost_cpu(&line->beneath[count].cost)) >= LEAST_PERCENT)
        count++;
    return count;
}

size_t brief_beneath_count(const struct page *page, const struct line_tally *line)
{
    size_t items = brief_items(page, line), rows = items;
    for (size_t i = 0; i < items; i++) {
        const struct call *calls = calls_of(page, line, &line->beneath[i], true);
        rows += count_calls(page, calls, least_call(page, calls, true));
    }
    return rows;
}

static void print_branch(struct page *page, size_t column, uint64_t samples, const char *name)
{
    double percent = tally_percent(page->tally, samples);
    page_print(page, STYLE_DIM, "%*s└ ", (int)column, "");
    page_print(page, STYLE_PLAIN, "%s%.1f%% %s", percent < 0.05 ? "<" : "",
               percent < 0.05 ? 0.1 : percent, name);
}

static void print_calls(struct page *page, const struct call *calls, size_t column, double least,
                        bool brief)
{
    array_each (call, calls) {
        if (tally_percent(page->tally, call->samples) < least)
            break;
        const struct call *shown = shown_for(call, brief);
        print_branch(page, column, shown->samples, shown->name);
        page_end_line(page);
        print_calls(page, shown->calls, column + 2, least, brief);
    }
}

void print_beneath(struct page *page, const struct line_tally *line, size_t column, bool brief)
{
    size_t count = brief ? brief_items(page, line) : arrlenu(line->beneath);
    for (size_t i = 0; i < count && cost_cpu(&line->beneath[i].cost); i++) {
        const struct beneath *item = &line->beneath[i];
        uint64_t faults = line->cost.minor_faults + line->cost.major_faults;
        print_branch(page, column, cost_cpu(&item->cost), item->name);
        if (item->line)
            page_print(page, STYLE_DIM, "   %s:%u",
                       short_path(page->profile->sources[item->source].path), item->line);
        else if (brief && faults && strcmp(item->name, KERNEL_WORK_PAGE_FAULT) == 0)
            page_print(page, STYLE_DIM, "   about %s", count_text(faults).text);
        page_end_line(page);
        const struct call *calls = calls_of(page, line, item, brief);
        print_calls(page, calls, column + 2, least_call(page, calls, brief), brief);
    }
    if (!brief && wait_shows(cost_blocked_ns(&line->cost))) {
        page_print(page, STYLE_DIM, "%*s└ waits: ", (int)column, "");
        page_wait_causes(page, &line->cost);
        page_end_line(page);
    }
}
