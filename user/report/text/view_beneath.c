#include "report/text/view_beneath.h"

#include "base/containers.h"
#include "report/reading/kernel_work.h"
#include "report/text/view_waits.h"
#include "report/text/views.h"

enum {
    BRIEF_ITEMS = 3,
    BRIEF_CALLS = 5,
    FEWEST_BUILT_IN_SAMPLES = 100,
};

#define PASSED_ON 0.9
#define LEAST_PERCENT 0.5
#define LEAST_LABEL_SHARE 0.2 /* of its item */
#define BRIEF_LEAST_CALL_PERCENT 4.0

/* The summary skips a call that only passes its time on. */
static const struct call *shown_for(const struct call *call, bool brief)
{
    while (brief && call->calls && call->calls[0].kind == CALL_NAMED &&
           (double)call->calls[0].samples >= PASSED_ON * (double)call->samples)
        call = &call->calls[0];
    return call;
}

/* The summary has no room for addresses, and gives a label on its item's own row. */
static bool is_shown(const struct page *page, const struct call *call, double least, bool brief)
{
    return tally_percent(page->tally, call->samples) >= least &&
           (!brief || call->kind == CALL_NAMED);
}

/* The rows that the summary gives them. */
static size_t count_calls(const struct page *page, const struct call *calls, double least)
{
    size_t count = 0;
    array_each (call, calls)
        if (is_shown(page, call, least, true))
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
    if (brief &&
        (page->terseness || page->profile->functions[line->function].row.kind != KIND_PYTHON))
        return NULL;
    return call_tree_beneath(line->calls, item->name);
}

/* However small a line is, it says which call of a package it is there for. */
static size_t brief_items(const struct page *page, const struct line_tally *line,
                          const struct beneath *items)
{
    size_t count = 0, most = page->terseness == TERSE_ONE_ITEM ? 1 : BRIEF_ITEMS;
    while (count < arrlenu(items) && count < most &&
           tally_percent(page->tally, cost_cpu(&items[count].cost)) >= LEAST_PERCENT)
        count++;
    bool is_its_purpose = items == line->leads ? line->led > cost_cpu(&line->cost)
                                               : line->in_packages * 2 > cost_cpu(&line->cost) &&
                                                     line->in_packages >= line->led;
    return count ?: items && is_its_purpose;
}

static bool shows_built_ins(const struct line_tally *line)
{
    return line->interpreting.all >= FEWEST_BUILT_IN_SAMPLES && is_in_built_ins(line->interpreting);
}

size_t brief_beneath_count(const struct page *page, const struct line_tally *line)
{
    if (!line)
        return 0;
    size_t items = brief_items(page, line, line->beneath);
    size_t rows = items + brief_items(page, line, line->leads) + shows_built_ins(line);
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
        if (!is_shown(page, call, least, brief))
            continue;
        const struct call *shown = shown_for(call, brief);
        print_branch(page, column, shown->samples, shown->name);
        page_end_line(page);
        print_calls(page, shown->calls, column + 2, least, brief);
    }
}

static const struct call *main_label(const struct line_tally *line, const struct beneath *item)
{
    const struct call *calls = call_tree_beneath(line->calls, item->name);
    array_each (call, calls)
        if (call->kind == CALL_LABEL &&
            (double)call->samples >= LEAST_LABEL_SHARE * (double)cost_cpu(&item->cost))
            return call;
    return NULL;
}

static void print_item(struct page *page, const struct line_tally *line, const struct beneath *item,
                       size_t column, bool brief)
{
    uint64_t faults = line->cost.minor_faults + line->cost.major_faults;
    const struct call *label = brief ? main_label(line, item) : NULL;
    print_branch(page, column, cost_cpu(&item->cost), item->name);
    if (label && label->samples == cost_cpu(&item->cost))
        page_print(page, STYLE_PLAIN, ", all of it %s", label->name);
    else if (label)
        page_print(page, STYLE_PLAIN, ", of which %.1f%% %s",
                   tally_percent(page->tally, label->samples), label->name);
    else if (item->line)
        page_print(page, STYLE_DIM, "   %s:%u",
                   short_path(page->profile->sources[item->source].path), item->line);
    else if (brief && faults && strcmp(item->name, KERNEL_WORK_PAGE_FAULT) == 0)
        page_print(page, STYLE_DIM, "   about %s", count_text(faults).text);
    page_end_line(page);
    const struct call *calls = calls_of(page, line, item, brief);
    print_calls(page, calls, column + 2, least_call(page, calls, brief), brief);
}

static void print_lead(struct page *page, const struct beneath *lead, size_t column)
{
    const char *kernel = page->profile->functions[lead->kernel].row.name;
    const char *dot = strrchr(kernel, '.');
    print_branch(page, column, cost_cpu(&lead->cost), lead->name);
    if (strcmp(kernel, lead->name) != 0)
        page_print(page, STYLE_PLAIN, " → %s", dot ? dot + 1 : kernel);
    page_print(page, STYLE_DIM, "   Numba code, charged to its own lines");
    page_end_line(page);
}

void print_beneath(struct page *page, const struct line_tally *line, size_t column, bool brief)
{
    if (shows_built_ins(line)) {
        print_branch(page, column,
                     (uint64_t)(line->interpreting.all - line->interpreting.in_bytecode),
                     "built-ins");
        page_end_line(page);
    }
    size_t count = brief ? brief_items(page, line, line->beneath) : arrlenu(line->beneath);
    for (size_t i = 0; i < count && cost_cpu(&line->beneath[i].cost); i++)
        print_item(page, line, &line->beneath[i], column, brief);
    count = brief ? brief_items(page, line, line->leads) : arrlenu(line->leads);
    for (size_t i = 0; i < count; i++)
        print_lead(page, &line->leads[i], column);
    if (!brief && wait_shows(cost_blocked_ns(&line->cost))) {
        page_print(page, STYLE_DIM, "%*s└ waits: ", (int)column, "");
        page_wait_causes(page, &line->cost);
        page_end_line(page);
    }
}
