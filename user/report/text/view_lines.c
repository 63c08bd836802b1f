/* Annotated source. */
#include "base/containers.h"
#include "base/sort.h"
#include "report/text/view_beneath.h"
#include "report/text/view_memory.h"
#include "report/text/view_waits.h"
#include "report/text/views.h"

enum {
    NUMBER_WIDTH = 6,
    FAULTS_WIDTH = 11,
};

#define LEAST_CALLEE_PERCENT 5.0

/* The columns beyond user and sys. A listing has those that some row of it needs. */
struct extra_columns {
    bool brief;
    bool total, wait, minor_faults, major_faults, memory;
};

static struct extra_columns layout_of(const struct page *page, const struct listing_row *rows,
                                      bool brief)
{
    struct extra_columns layout = {.brief = brief};
    array_each (row, rows) {
        const struct line_tally *line = row->tally;
        if (brief || !line)
            continue;
        layout.total |= tally_percent(page->tally, line->total) >=
                        tally_percent(page->tally, cost_cpu(&line->cost)) + LEAST_CALLEE_PERCENT;
        layout.wait |= wait_shows(line->cost.wait_ns);
        layout.minor_faults |= line->cost.minor_faults > 0;
        layout.major_faults |= line->cost.major_faults > 0;
        layout.memory |= cost_holds_memory(&line->cost);
    }
    return layout;
}

static size_t text_column(struct extra_columns layout)
{
    return (size_t)(2 + layout.total) * SHARE_WIDTH + (size_t)layout.wait * WAIT_WIDTH +
           (size_t)(layout.minor_faults + layout.major_faults) * FAULTS_WIDTH +
           (size_t)layout.memory * 2 * BYTES_WIDTH + NUMBER_WIDTH + 3;
}

static void print_faults(struct page *page, uint64_t faults)
{
    page_print(page, STYLE_PLAIN, "%*s", FAULTS_WIDTH, faults ? count_text(faults).text : "");
}

static void print_extras(struct page *page, const struct line_tally *line,
                         struct extra_columns layout)
{
    if (layout.total)
        page_share(page, line->total);
    if (layout.wait)
        page_wait(page, line->cost.wait_ns);
    if (layout.minor_faults)
        print_faults(page, line->cost.minor_faults);
    if (layout.major_faults)
        print_faults(page, line->cost.major_faults);
    if (layout.memory) {
        page_bytes(page, line->cost.peak_bytes);
        page_bytes(page, line->cost.kept_bytes);
    }
}

static void print_column_names(struct page *page, struct extra_columns layout)
{
    page_print(page, STYLE_DIM, "%*s%*s", SHARE_WIDTH, "user", SHARE_WIDTH, "sys");
    if (layout.total)
        page_print(page, STYLE_DIM, "%*s", SHARE_WIDTH, "total");
    if (layout.wait)
        page_print(page, STYLE_DIM, "%*s", WAIT_WIDTH, "wait s");
    if (layout.minor_faults)
        page_print(page, STYLE_DIM, "%*s", FAULTS_WIDTH, "faults");
    if (layout.major_faults)
        page_print(page, STYLE_DIM, "%*s", FAULTS_WIDTH, "major");
    if (layout.memory)
        page_print(page, STYLE_DIM, "%*s%*s", BYTES_WIDTH, "peak", BYTES_WIDTH, "kept");
    page_print(page, STYLE_DIM, "%*s", NUMBER_WIDTH, "line");
    page_end_line(page);
}

/* The indentation that all of the rows from one file share. */
static size_t common_indent(struct page *page, const struct listing_row *rows, uint32_t source)
{
    size_t least = SIZE_MAX;
    array_each (row, rows) {
        if (row->source != source)
            continue;
        char *text = source_line_plain(page->texts, source, row->line, TABS_EXPANDED);
        size_t indent = text ? strspn(text, " ") : 0;
        if (text && text[indent] && indent < least)
            least = indent;
        free(text);
    }
    return least;
}

static void print_row(struct page *page, const struct listing_row *row, size_t margin,
                      struct extra_columns layout)
{
    const struct line_tally *line = row->tally;
    if (line)
        page_cost(page, &line->cost);
    else
        page_print(page, STYLE_DIM, "%*s%*s", SHARE_WIDTH, row->no_code ? "-" : "", SHARE_WIDTH,
                   "");
    print_extras(page, line ? line : &(struct line_tally){0}, layout);
    if (row->line)
        page_print(page, STYLE_DIM, "%*u", NUMBER_WIDTH, row->line);
    else
        page_print(page, STYLE_DIM, "%*s", NUMBER_WIDTH, "?");
    bool approximate = line && line->approximate * 2 > cost_cpu(&line->cost);
    page_print(page, STYLE_DIM, "%s  ", approximate ? "~" : " ");
    page->marked_approximate |= approximate;
    page->marked_no_code |= row->no_code;

    char *text = source_line_plain(page->texts, row->source, row->line, TABS_EXPANDED);
    page->marked_no_text |= row->line && !text;
    size_t indent = text ? strspn(text, " ") : 0;
    margin = indent < margin ? indent : margin;
    if (text)
        page_print(page, row->filler ? STYLE_DIM : STYLE_PLAIN, "%s", text + margin);
    else
        page_print(page, STYLE_DIM, row->line ? "(no source text)" : "(no line information)");
    page_end_line(page);
    free(text);
    if (line)
        print_beneath(page, line, text_column(layout) + indent - margin, layout.brief);
}

static void print_title(struct page *page, const struct function_tally *function, bool brief)
{
    const char *file = page_function_file(page, function->function);
    page_end_line(page);
    if (*file)
        page_print(page, STYLE_PLAIN, "%s   ", brief ? short_path(file) : file);
    /* A long signature must not push the share off the line. */
    size_t limit = page->limit;
    page->limit = 0;
    page_function(page, STYLE_BOLD, function->function, brief);
    page_caller(page, function);
    page_print(page, STYLE_BOLD, "   %.1f%%", tally_percent(page->tally, function_work(function)));
    if (function->calls.count > 0)
        page_print(page, STYLE_PLAIN, "   %s a call, %s calls/s",
                   duration_text(function->calls.each_s).text,
                   rate_text(function->calls.per_s).text);
    else if (function->calls.are_tiny)
        page_print(page, STYLE_DIM, "   calls too brief to count");
    page_end_line(page);
    page->limit = limit;
}

void print_listing(struct page *page, const struct function_tally *function,
                   const struct listing_row *rows, bool brief)
{
    struct extra_columns layout = layout_of(page, rows, brief);
    print_title(page, function, brief);
    print_column_names(page, layout);
    uint32_t source = page->profile->functions[function->function].row.source;
    size_t margin = common_indent(page, rows, source);
    array_each (row, rows) {
        if (row->line && row->source != source) {
            source = row->source;
            margin = common_indent(page, rows, source);
            const char *path = page->profile->sources[source].path;
            page_print(page, STYLE_DIM, "%*sinlined from %s:", (int)text_column(layout), "",
                       brief ? short_path(path) : path);
            page_end_line(page);
        }
        print_row(page, row, margin, layout);
    }
}

void print_overheads(struct page *page, double least_percent)
{
    bool started = false;
    for (size_t i = 0; i < OVERHEAD_COUNT; i++) {
        const struct cost *cost = &page->tally->overheads[i];
        if (!cost_cpu(cost) || tally_percent(page->tally, cost_cpu(cost)) < least_percent)
            continue;
        if (!started) {
            page_end_line(page);
            page_print(page, STYLE_BOLD, "On no line");
            page_end_line(page);
            started = true;
        }
        page_cost(page, cost);
        page_print(page, STYLE_PLAIN, "   %s", overhead_names[i]);
        page_end_line(page);
    }
}

static bool has_lines(const struct function_tally *function)
{
    array_each (line, function->lines)
        if ((*line)->line || (*line)->beneath)
            return true;
    return false;
}

static int compare_blocked(const void *left, const void *right)
{
    const struct function_tally *a = *(const struct function_tally *const *)left;
    const struct function_tally *b = *(const struct function_tally *const *)right;
    int order = descending(cost_blocked_ns(&a->cost), cost_blocked_ns(&b->cost));
    return order ? order : (a > b) - (a < b);
}

/* The functions that did work, then those whose lines only waited, faulted or held memory. */
static const struct function_tally **rank_functions(const struct tally *tally)
{
    const struct function_tally **ranked = tally_rank_by_work(tally), **rest = NULL;
    array_each (function, tally->functions)
        if (!function_work(function) && has_lines(function) &&
            (wait_shows(cost_blocked_ns(&function->cost)) || function->cost.major_faults ||
             cost_holds_memory(&function->cost)))
            arrput(rest, function);
    SORT(rest, compare_blocked);
    array_each (function, rest)
        arrput(ranked, *function);
    arrfree(rest);
    return ranked;
}

void view_lines(struct page *page)
{
    struct listings *listings = listings_new(page->tally, page->texts);
    struct cost elsewhere = {0};
    const struct function_tally **ranked = rank_functions(page->tally);
    for (size_t i = 0; i < arrlenu(ranked); i++) {
        const struct function_tally *function = ranked[i];
        if (has_lines(function) || tally_percent(page->tally, function_work(function)) >= 1) {
            struct listing_row *rows = listing_rows(listings, function);
            print_listing(page, function, rows, false);
            arrfree(rows);
        } else {
            array_each (line, function->lines)
                cost_add(&elsewhere, &(*line)->cost);
        }
    }
    arrfree(ranked);
    listings_free(listings);
    print_overheads(page, 0);
    if (cost_cpu(&elsewhere)) {
        page_end_line(page);
        page_cost(page, &elsewhere);
        page_print(page, STYLE_PLAIN, "   in small functions with no lines: see --view functions");
        page_end_line(page);
    }
}
