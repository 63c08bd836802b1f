/* Annotated source. */
#include "base/containers.h"
#include "report/views.h"

enum {
    NUMBER_WIDTH = 6,
    TEXT_COLUMN = 2 * SHARE_WIDTH + NUMBER_WIDTH + 3,
    BRIEF_BENEATH_LIMIT = 3,
};

#define BRIEF_LEAST_PERCENT 0.5

size_t brief_beneath_count(const struct page *page, const struct line_tally *line)
{
    size_t count = 0;
    while (line && count < arrlenu(line->beneath) && count < BRIEF_BENEATH_LIMIT &&
           tally_percent(page->tally, cost_cpu(&line->beneath[count].cost)) >= BRIEF_LEAST_PERCENT)
        count++;
    return count;
}

static void print_beneath(struct page *page, const struct line_tally *line, size_t indent,
                          bool brief)
{
    size_t count = brief ? brief_beneath_count(page, line) : arrlenu(line->beneath);
    for (size_t i = 0; i < count && cost_cpu(&line->beneath[i].cost); i++) {
        const struct beneath *item = &line->beneath[i];
        double percent = tally_percent(page->tally, cost_cpu(&item->cost));
        page_print(page, STYLE_DIM, "%*s└ ", (int)(TEXT_COLUMN + indent), "");
        page_print(page, STYLE_PLAIN, "%s%.1f%% %s", percent < 0.05 ? "<" : "",
                   percent < 0.05 ? 0.1 : percent, item->name);
        if (item->line)
            page_print(page, STYLE_DIM, "   %s:%u",
                       short_path(page->profile->sources[item->source].path), item->line);
        page_end_line(page);
    }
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

static void print_row(struct page *page, const struct listing_row *row, size_t margin, bool brief)
{
    const struct line_tally *line = row->tally;
    if (line)
        page_cost(page, &line->cost);
    else
        page_print(page, STYLE_DIM, "%*s%*s", SHARE_WIDTH, row->no_code ? "-" : "", SHARE_WIDTH,
                   "");
    if (row->line)
        page_print(page, STYLE_DIM, "%*u", NUMBER_WIDTH, row->line);
    else
        page_print(page, STYLE_DIM, "%*s", NUMBER_WIDTH, "?");
    bool approximate = line && line->approximate * 2 > cost_cpu(&line->cost);
    page_print(page, STYLE_DIM, "%s  ", approximate ? "~" : " ");
    page->marked_approximate |= approximate;
    page->marked_no_code |= row->no_code;

    char *text = source_line_plain(page->texts, row->source, row->line, TABS_EXPANDED);
    size_t indent = text ? strspn(text, " ") : 0;
    margin = indent < margin ? indent : margin;
    if (text)
        page_print(page, row->filler ? STYLE_DIM : STYLE_PLAIN, "%s", text + margin);
    else
        page_print(page, STYLE_DIM, row->line ? "(no source text)" : "(no line information)");
    page_end_line(page);
    free(text);
    if (line)
        print_beneath(page, line, indent - margin, brief);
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
    page_print(page, STYLE_BOLD, "   %.1f%%", tally_percent(page->tally, function_work(function)));
    page_end_line(page);
    page->limit = limit;
    page_print(page, STYLE_DIM, "%*s%*s%*s", SHARE_WIDTH, "user", SHARE_WIDTH, "sys", NUMBER_WIDTH,
               "line");
    page_end_line(page);
}

void print_listing(struct page *page, const struct function_tally *function,
                   const struct listing_row *rows, bool brief)
{
    print_title(page, function, brief);
    uint32_t source = page->profile->functions[function->function].row.source;
    size_t margin = common_indent(page, rows, source);
    array_each (row, rows) {
        if (row->line && row->source != source) {
            source = row->source;
            margin = common_indent(page, rows, source);
            const char *path = page->profile->sources[source].path;
            page_print(page, STYLE_DIM, "%*sinlined from %s:", TEXT_COLUMN, "",
                       brief ? short_path(path) : path);
            page_end_line(page);
        }
        print_row(page, row, margin, brief);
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
    array_each (line, &*function->lines)
        if ((*line)->line || (*line)->beneath)
            return true;
    return false;
}

void view_lines(struct page *page)
{
    struct listings *listings = listings_new(page->tally, page->texts);
    struct cost elsewhere = {0};
    const struct function_tally **ranked = tally_rank_by_work(page->tally);
    for (size_t i = 0; i < arrlenu(ranked); i++) {
        const struct function_tally *function = ranked[i];
        if (has_lines(function) || tally_percent(page->tally, function_work(function)) >= 1) {
            struct listing_row *rows = listing_rows(listings, function);
            print_listing(page, function, rows, false);
            arrfree(rows);
        } else {
            array_each (line, &*function->lines)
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
