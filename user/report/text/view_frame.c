/* The top and the bottom of every text view. */
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/columns.h"
#include "base/containers.h"
#include "report/advice/verdict.h"
#include "report/reading/project.h"
#include "report/text/view_usage.h"
#include "report/text/views.h"

enum {
    TITLE_COLUMNS = 48,
    PIPE_COLUMNS = 100,
    FEW_SAMPLES = 100,
    MUCH_UNNAMED_PERCENT = 20,
};

static void print_seconds(struct page *page, double seconds, const char *what)
{
    page_print(page, STYLE_PLAIN, "   %.*f s %s", seconds < 0.995 ? 2 : 1, seconds, what);
}

/* A long command line says more without the directories of its paths. The caller frees it. */
static char *short_title(const char *title)
{
    char *text = xstrdup(title), *out = text;
    if (columns_of(title) <= TITLE_COLUMNS)
        return text;
    for (const char *at = title; *at;) {
        size_t length = strcspn(at, " ");
        const char *slash = *at == '/' ? memrchr(at, '/', length - 1) : NULL;
        const char *name = slash ? slash + 1 : at;
        at += length + (at[length] == ' ');
        out = mempcpy(out, name, (size_t)(at - name));
    }
    *out = '\0';
    return text;
}

static void print_totals(struct page *page)
{
    const struct tally *tally = page->tally;
    char *title = short_title(page->profile->capture.title);
    if (columns_of(title) > TITLE_COLUMNS)
        page_column(page, STYLE_BOLD, title, TITLE_COLUMNS);
    else
        page_print(page, STYLE_BOLD, "%s", title);
    free(title);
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

/* What is done only once has figures of its own, and is left out of the categories'. */
static void print_categories(struct page *page)
{
    const struct tally *tally = page->tally;
    const struct {
        const char *label;
        uint64_t samples;
    } parts[] = {
        {"Numba", tally->working[CATEGORY_NUMBA]},
        {"dispatch", tally->working[CATEGORY_DISPATCH]},
        {"compiling", tally->phases[PHASE_COMPILING]},
        {"loading", tally->phases[PHASE_LOADING]},
        {"importing", tally->phases[PHASE_IMPORTING]},
        {"starting", tally->phases[PHASE_STARTING]},
        {"exiting", tally->phases[PHASE_EXITING]},
        {"interpreter", tally->working[CATEGORY_INTERPRETER]},
        {"native", tally->working[CATEGORY_NATIVE]},
    };
    char text[COUNT_OF(parts) * 48] = "";
    size_t length = 0;
    for (unsigned printed = 0;;) {
        int next = -1;
        for (int i = 0; i < (int)COUNT_OF(parts); i++)
            if (!(printed & 1U << i) && (next < 0 || parts[i].samples > parts[next].samples))
                next = i;
        if (next < 0 || tally_percent(page->tally, parts[next].samples) < 0.5)
            break;
        length += (size_t)snprintf(text + length, sizeof(text) - length, "%s%s %.0f%%",
                                   printed ? "   " : "", parts[next].label,
                                   round(tally_percent(page->tally, parts[next].samples)));
        printed |= 1U << next;
    }
    size_t width = page->options->columns ? page->options->columns : PIPE_COLUMNS;
    if (length && page->column + length > width)
        page_end_line(page);
    page_print(page, STYLE_PLAIN, "%s", text);
}

static void print_finding(struct page *page, const struct finding *finding, size_t number)
{
    page_print(page, STYLE_BOLD, "%zu. ", number);
    if (finding->path && finding->place.line)
        page_print(page, STYLE_BOLD, "%s:%u", short_path(finding->path), finding->place.line);
    else
        page_print(page, STYLE_BOLD, "%s", finding->name);
    page_print(page, STYLE_PLAIN, "   ");
    page_indented_paragraph(page, finding->message, 3);
}

static void print_verdict(struct page *page, const struct verdict *verdict)
{
    page_print(page, STYLE_PLAIN, "%s   ", verdict->message);
    print_categories(page);
    page_end_line(page);
    print_usage(page, verdict->cores);
    const struct view *view = page->options->view;
    if (!verdict->findings || (view && view->print != view_summary))
        return;
    page_end_line(page);
    for (size_t i = 0; i < arrlenu(verdict->findings) && i < MOST_SHOWN_FINDINGS; i++)
        print_finding(page, &verdict->findings[i], i + 1);
}

void print_header(struct page *page)
{
    const struct query *query = &page->options->query;
    print_totals(page);
    if (cost_cpu(&page->tally->cost) || page->tally->cost.wait_ns) {
        struct verdict *verdict = verdict_build(page->tally, query);
        print_verdict(page, verdict);
        verdict_free(verdict);
    } else if (page->profile->samples && query_has_filter(query)) {
        page_paragraph(page, "No CPU samples match the filters.");
    } else {
        page_paragraph(page, "No CPU samples: nothing ran for long enough to be seen.");
    }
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
    if (tally->unnamed >= FEW_SAMPLES &&
        tally_percent(tally, tally->unnamed) >= MUCH_UNNAMED_PERCENT)
        arrput(lines, xasprintf("%.0f%% of the time is in functions that have only an address, as "
                                "their binary is stripped. Install its debug symbols, or record "
                                "with --debuginfod.",
                                tally_percent(tally, tally->unnamed)));
    array_each (glob, page->options->query.mine)
        if (!project_glob_is_used(page->profile, *glob))
            arrput(lines, xasprintf("--mine '%s' matches no code that was sampled. Give a "
                                    "package's name, a path, or a library's file name.",
                                    *glob));
    uint64_t samples = cost_cpu(&tally->cost);
    if (samples && samples < FEW_SAMPLES)
        arrput(lines, xstrdup("With so few samples, shares are rough. Record for longer, or "
                              "raise the rate with -F."));
    return lines;
}

/* Most programs have a little such code, so these matter only beside a line that lacks its text. */
static bool is_routine(const struct note *note)
{
    return note->is_slight || strcmp(note->code, "source_elsewhere") == 0 ||
           strcmp(note->code, "source_in_no_file") == 0;
}

void print_footer(struct page *page)
{
    char **lines = doubts(page);
    array_each (note, page->profile->notes)
        if (page->marked_no_text || !is_routine(note))
            arrput(lines, xasprintf("Note: %s", note->message));
    if (lines)
        page_end_line(page);
    array_each (line, lines) {
        page_paragraph(page, *line);
        free(*line);
    }
    arrfree(lines);
}
