/* The top and the bottom of every text view. */
#include <math.h>

#include "base/clock.h"
#include "base/containers.h"
#include "report/columns.h"
#include "report/views.h"

enum {
    TITLE_COLUMNS = 48,
    FEW_SAMPLES = 100
};

static void print_seconds(struct page *page, double seconds, const char *what)
{
    page_print(page, STYLE_PLAIN, "   %.*f s %s", seconds < 0.995 ? 2 : 1, seconds, what);
}

static void print_totals(struct page *page)
{
    const struct tally *tally = page->tally;
    const char *title = page->profile->capture.title;
    if (columns_of(title) > TITLE_COLUMNS)
        page_cell(page, STYLE_BOLD, title, TITLE_COLUMNS);
    else
        page_print(page, STYLE_BOLD, "%s", title);
    page_print(page, STYLE_PLAIN, " ");
    print_seconds(page, (double)tally->wall_ns / NS_PER_S, "wall");
    print_seconds(page, tally_seconds(tally, tally->cost.user), "user");
    if (page->profile->capture.measured_sys)
        print_seconds(page, tally_seconds(tally, tally->cost.sys), "sys");
    else
        page_print(page, STYLE_PLAIN, "   sys not measured");
    uint64_t samples = cost_cpu(&tally->cost);
    page_print(page, STYLE_PLAIN, "   %s sample%s, %s lost", count_text(samples).text,
               samples == 1 ? "" : "s", count_text(tally->lost).text);
    page_end_line(page);
}

static void print_load(struct page *page)
{
    const struct tally *tally = page->tally;
    const struct query *query = &page->options->query;
    /* Part of a thread's time says nothing of what bounds it. */
    if (!tally->wall_ns || query->functions || query->files || query->categories) {
        page_print(page, STYLE_PLAIN, "%s", tally->wall_ns ? "Filtered.   " : "");
        return;
    }
    double cores = tally_seconds(tally, cost_cpu(&tally->cost)) * NS_PER_S / (double)tally->wall_ns;
    size_t busy = 0;
    array_each (thread, &*tally->threads)
        busy += cost_cpu(&thread->cost) * 10 >= cost_cpu(&tally->threads[0].cost);
    if (page->profile->capture.wide)
        page_print(page, STYLE_PLAIN, "%.2f of %u CPUs busy.", cores, page->profile->capture.cpus);
    else if (cores < 0.8)
        page_print(page, STYLE_PLAIN, "On a CPU for %.0f%% of the time.", 100 * cores);
    else if (busy == 1)
        page_print(page, STYLE_PLAIN, "CPU-bound on 1 thread.");
    else
        page_print(page, STYLE_PLAIN, "%zu threads kept %.1f CPUs busy.", busy, cores);
    page_print(page, STYLE_PLAIN, "   ");
}

static void print_categories(struct page *page)
{
    static const char *const labels[CATEGORY_COUNT] = {"Numba", "dispatch", "compiling",
                                                       "interpreter", "native"};
    const uint64_t *samples = page->tally->categories;
    for (unsigned printed = 0;;) {
        int next = -1;
        for (int i = 0; i < CATEGORY_COUNT; i++)
            if (!(printed & 1U << i) && (next < 0 || samples[i] > samples[next]))
                next = i;
        if (next < 0 || tally_percent(page->tally, samples[next]) < 0.5)
            break;
        page_print(page, STYLE_PLAIN, "%s %.0f%%   ", labels[next],
                   round(tally_percent(page->tally, samples[next])));
        printed |= 1U << next;
    }
}

void print_header(struct page *page)
{
    print_totals(page);
    if (cost_cpu(&page->tally->cost)) {
        print_load(page);
        print_categories(page);
    } else if (page->profile->samples && query_has_filter(&page->options->query)) {
        page_print(page, STYLE_PLAIN, "No CPU samples match the filters.");
    } else {
        page_print(page, STYLE_PLAIN, "No CPU samples: nothing ran for long enough to be seen.");
    }
    page_end_line(page);
}

/* The notes that follow from the figures, as an stb_ds array of strings to free. */
static char **doubts(const struct page *page)
{
    const struct tally *tally = page->tally;
    char **lines = NULL;
    if (page->marked_no_code)
        arrput(lines, xstrdup("- no machine code (optimised away or merged)"));
    if (page->marked_approximate || tally_percent(tally, tally->approximate) >= 0.05)
        arrput(lines, xasprintf("%s%.1f%% of the time is on instructions that have no line of "
                                "their own, and is shown on a neighbour's.",
                                page->marked_approximate ? "~ " : "",
                                tally_percent(tally, tally->approximate)));
    if (tally_percent(tally, tally_incomplete(tally)) >= 1)
        arrput(lines, xasprintf("%.1f%% of stacks stop short of their root, so their callers' "
                                "totals are too low.",
                                tally_percent(tally, tally_incomplete(tally))));
    uint64_t samples = cost_cpu(&tally->cost);
    if (samples && samples < FEW_SAMPLES)
        arrput(lines, xstrdup("With so few samples, shares are rough. Record for longer, or "
                              "raise the rate with -F."));
    return lines;
}

void print_footer(struct page *page)
{
    char **lines = doubts(page);
    array_each (note, &*page->profile->notes)
        arrput(lines, xasprintf("Note: %s", note->message));
    if (lines)
        page_end_line(page);
    array_each (line, lines) {
        page_paragraph(page, *line);
        free(*line);
    }
    arrfree(lines);
}
