#include <string.h>

#include "base/clock.h"
#include "base/columns.h"
#include "base/containers.h"
#include "report/diff/formats.h"
#include "report/diff/memory.h"
#include "report/diff/rows.h"
#include "report/text/view_memory.h"

enum {
    /* Every significant row is shown, and as many others as make up this number. */
    USUAL_ROWS = 8,
    WIDEST_PLACE = 32,
    FIGURES_WIDTH = 64,
};

struct printer {
    struct page page;
    const struct diff *diff;
    bool shown[CHANGE_SIGNIFICANT + 1], shown_per_call;
};

static void print_side(struct printer *printer, enum side which)
{
    struct page *page = &printer->page;
    const struct diff_side *side = &printer->diff->sides[which];
    page_print(page, STYLE_DIM, "%-6s", which == BEFORE ? "before" : "after");
    page_print(page, STYLE_PLAIN, "%9.3f s CPU%9.3f s wall%9s samples   ",
               tally_seconds(side->tally, printer->diff->total.samples[which]),
               (double)side->tally->wall_ns / NS_PER_S,
               count_text(printer->diff->total.samples[which]).text);
    page_print(page, STYLE_BOLD, "%s", side->path);
    page_end_line(page);
}

static enum style style_of(const struct change *change)
{
    return change->significance == CHANGE_SIGNIFICANT ? STYLE_PLAIN : STYLE_DIM;
}

static void print_change(struct printer *printer, const struct row *row)
{
    const struct change *change = row->change;
    struct page *page = &printer->page;
    enum style style = change->significance != CHANGE_SIGNIFICANT ? STYLE_DIM
                       : change_seconds(change) > 0               ? STYLE_HOT
                                                                  : STYLE_BOLD;
    page_right(page, style, difference_text(change).text, 10);
    page_right(page, style, percent_text(change).text, 7);
    page_print(page, style, "   ");
    page_column(page, style, verdict_text(change, row->function).text, 14);
    printer->shown[change->significance] = true;
}

static void print_figures(struct printer *printer, const struct row *row)
{
    const struct change *change = row->change;
    struct page *page = &printer->page;
    for (enum side side = BEFORE; side < SIDES; side++) {
        page_right(page, style_of(change), figure_text(change, side).text, 8);
        page_print(page, style_of(change), "%6.1f%%",
                   tally_percent(printer->diff->sides[side].tally, change->samples[side]));
    }
    print_change(printer, row);
    printer->shown_per_call |= change->footing.calls > 0;
}

/* `place_width` is 0 for a function. */
static void print_row(struct printer *printer, const struct row *row, int place_width)
{
    struct page *page = &printer->page;
    print_figures(printer, row);
    if (place_width) {
        page_print(page, STYLE_DIM, "%-*s ", place_width, row->place);
        page_print(page, STYLE_PLAIN, "%1s %s%s", row->mark, row->text ? "" : "in ",
                   row->text ? row->text : row->name);
    } else {
        page_print(page, STYLE_PLAIN, "%s", row->name);
        page_print(page, STYLE_DIM, "   %s", row->place);
    }
    page_end_line(page);
    if (row->former) {
        page_print(page, STYLE_DIM, "%*s%s%s", FIGURES_WIDTH + place_width, "was",
                   place_width ? "   " : " ", row->former);
        page_end_line(page);
    }
}

static const struct row **choose_rows(const struct row *rows, size_t limit)
{
    size_t significant = 0;
    array_each (row, rows)
        significant += row->change->significance == CHANGE_SIGNIFICANT;
    if (!limit)
        limit = significant > USUAL_ROWS ? significant : USUAL_ROWS;
    size_t others = limit > significant ? limit - significant : 0;
    const struct row **chosen = NULL;
    for (size_t i = 0; i < arrlenu(rows) && arrlenu(chosen) < limit; i++) {
        bool other = rows[i].change->significance != CHANGE_SIGNIFICANT;
        if (other && !others)
            continue;
        others -= other;
        arrput(chosen, &rows[i]);
    }
    return chosen;
}

/* Frees the rows. */
static void print_table(struct printer *printer, struct row *rows, bool lines)
{
    struct page *page = &printer->page;
    if (!rows)
        return;
    const struct row **chosen = choose_rows(rows, page->options->limit);
    size_t width = lines, left = arrlenu(rows) - arrlenu(chosen);
    for (size_t i = 0; lines && i < arrlenu(chosen); i++) {
        size_t columns = columns_of(chosen[i]->place);
        width = columns > width && columns <= WIDEST_PLACE ? columns : width;
    }
    page_end_line(page);
    page_print(page, STYLE_DIM, "%8s%7s%8s%7s%10s%24s%s", "before s", "share", "after s", "share",
               "change s", "", lines ? "line" : "function");
    page_end_line(page);
    for (size_t i = 0; i < arrlenu(chosen); i++)
        print_row(printer, chosen[i], (int)width);
    if (left) {
        page_print(page, STYLE_DIM, "   and %s more: see them with --limit", count_text(left).text);
        page_end_line(page);
    }
    arrfree(chosen);
    rows_free(rows);
}

/* Frees the rows. */
static void print_calls(struct printer *printer, struct row *rows)
{
    struct page *page = &printer->page;
    if (!rows)
        return;
    const struct row **chosen = choose_rows(rows, page->options->limit);
    page_end_line(page);
    page_print(page, STYLE_DIM, "%8s%7s%8s%7s%10s%24s%s", "before", "/s", "after", "/s", "change",
               "", "one call, with its callees");
    page_end_line(page);
    array_each (row, chosen) {
        const struct change *change = (*row)->change;
        for (enum side side = BEFORE; side < SIDES; side++) {
            page_right(page, style_of(change), figure_text(change, side).text, 8);
            page_print(page, style_of(change), " %6s", call_rate_text(*row, side).text);
        }
        print_change(printer, *row);
        page_print(page, STYLE_PLAIN, "%s", (*row)->name);
        page_end_line(page);
    }
    arrfree(chosen);
    rows_free(rows);
}

static void print_bytes(struct page *page, const uint64_t bytes[SIDES])
{
    page_bytes(page, bytes[BEFORE]);
    page_bytes(page, bytes[AFTER]);
    page_right(page, bytes[AFTER] > bytes[BEFORE] ? STYLE_HOT : STYLE_BOLD,
               bytes_difference_text(bytes).text, BYTES_WIDTH);
    page_print(page, STYLE_PLAIN, "   ");
}

/* Frees the rows. */
static void print_memory(struct page *page, struct row *rows)
{
    if (!rows)
        return;
    page_end_line(page);
    for (size_t i = 0; i < 2; i++)
        page_print(page, STYLE_DIM, "%*s%*s%*s   ", BYTES_WIDTH, i ? "kept was" : "peak was",
                   BYTES_WIDTH, "is", BYTES_WIDTH, "change");
    page_print(page, STYLE_DIM, "memory");
    page_end_line(page);
    for (size_t i = 0; i < arrlenu(rows) && i < (page->options->limit ?: SIZE_MAX); i++) {
        print_bytes(page, rows[i].memory->peak);
        print_bytes(page, rows[i].memory->kept);
        if (*rows[i].place)
            page_print(page, STYLE_DIM, "%s %1s ", rows[i].place, rows[i].mark);
        page_print(page, STYLE_PLAIN, "%s", rows[i].text ?: rows[i].name);
        page_end_line(page);
    }
    rows_free(rows);
}

static void print_notes(struct printer *printer)
{
    struct page *page = &printer->page;
    if (memchr(printer->shown, true, CHANGE_SIGNIFICANT) || printer->shown_per_call ||
        printer->diff->notes)
        page_end_line(page);
    if (printer->shown_per_call)
        page_paragraph(page, per_call_key);
    for (size_t i = 0; i < CHANGE_SIGNIFICANT; i++)
        if (printer->shown[i])
            page_paragraph(page, significance_keys[i]);
    array_each (note, printer->diff->notes) {
        page_print(page, STYLE_PLAIN, "Note: ");
        page_paragraph(page, note->message);
    }
}

void diff_write_text(const struct diff *diff, const struct report_options *options, FILE *out)
{
    struct printer printer = {.page = {.out = out, .options = options}, .diff = diff};
    page_paragraph(&printer.page, basis_sentence(diff));
    print_side(&printer, BEFORE);
    print_side(&printer, AFTER);
    page_end_line(&printer.page);
    char *conclusion = diff_conclusion(diff);
    page_paragraph(&printer.page, conclusion);
    free(conclusion);
    print_calls(&printer, rows_of_calls(diff));
    print_table(&printer, rows_of_functions(diff), false);
    print_table(&printer, rows_of_lines(diff), true);
    print_memory(&printer.page, rows_of_memory(diff));
    print_notes(&printer);
}
