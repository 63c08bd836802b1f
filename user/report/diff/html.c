/* A diff as one page, which has no script and asks for nothing else. */
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/embed.h"
#include "base/markup.h"
#include "report/diff/formats.h"
#include "report/diff/memory.h"
#include "report/diff/rows.h"

EMBED_FILE(diff_styles, "user/report/diff/page.css");

enum {
    USUAL_ROWS = 12, /* beyond these, only significant ones show at first */
    MOST_ROWS = 500,
};

/* `before` and `after` are markup. */
static void put_text(FILE *out, const char *before, const char *text, const char *after)
{
    fputs(before, out);
    markup_put_text(out, text, strlen(text));
    fputs(after, out);
}

static void put_sides(FILE *out, const struct diff *diff)
{
    fputs("<table class=sides><tr><td><th>CPU s<th>wall s<th>samples<th class=words>recording\n",
          out);
    for (enum side which = BEFORE; which < SIDES; which++) {
        const struct diff_side *side = &diff->sides[which];
        fprintf(out, "<tr><th class=words>%s<td>%.3f<td>%.3f<td>%llu",
                which == BEFORE ? "before" : "after",
                tally_seconds(side->tally, diff->total.samples[which]),
                (double)side->tally->wall_ns / NS_PER_S,
                (unsigned long long)diff->total.samples[which]);
        put_text(out, "<td class=what>", side->path, " ");
        put_text(out, "<small>", side->profile->capture.title, "</small>\n");
    }
    fputs("</table>\n", out);
}

/* A bar to the left or right of the middle, over a band as wide as the noise. */
static void put_bar(FILE *out, const struct change *change, double greatest)
{
    double length = 100 * change_seconds(change) / greatest;
    double noise = fmin(100 * change->noise_s / greatest, 100);
    fprintf(out,
            "<td class='change bar'><svg viewBox='-100 0 200 10' preserveAspectRatio=none "
            "aria-hidden=true><rect class=margin x='%.1f' width='%.1f' height='10'/>"
            "<rect x='%.1f' y='2' width='%.1f' height='6'/></svg>",
            -noise, 2 * noise, fmin(length, 0), fabs(length));
}

enum table {
    TABLE_CALLS,
    TABLE_FUNCTIONS,
    TABLE_LINES,
};

static void put_row(FILE *out, const struct diff *diff, const struct row *row, double greatest,
                    enum table table)
{
    const struct change *change = row->change;
    bool line = table == TABLE_LINES;
    fprintf(out, "<tr class=%s>",
            change->significance == CHANGE_SIGNIFICANT ? significance_word(change) : "noise");
    for (enum side side = BEFORE; side < SIDES; side++) {
        fprintf(out, "<td class=%s>%s<td class=share>", side == BEFORE ? "before" : "after",
                figure_text(change, side).text);
        if (table == TABLE_CALLS)
            fputs(call_rate_text(row, side).text, out);
        else
            fprintf(out, "%.1f%%", tally_percent(diff->sides[side].tally, change->samples[side]));
    }
    fprintf(out, "<td class='change share'>%s<td class=change>%s", difference_text(change).text,
            percent_text(change).text);
    put_bar(out, change, greatest);
    fprintf(out, "<td class='change words'>%s<td class=what>", verdict_text(change, !line).text);
    if (*row->mark)
        fputs(*row->mark == '+' ? "<small>added</small> " : "<small>removed</small> ", out);
    put_text(out, "<code>", !line ? row->name : row->text ? row->text : "", "</code> ");
    put_text(out, "<small>", row->place, "</small>");
    if (line)
        put_text(out, " <small>in ", row->name, "</small>");
    if (row->former)
        put_text(out, "<br><small>was <code>", row->former, "</code></small>");
    fputc('\n', out);
}

/* Frees the rows. */
static void put_table(FILE *out, const struct diff *diff, struct row *rows, size_t limit,
                      enum table table)
{
    static const struct {
        const char *id, *title, *figure, *second, *what;
    } words[] = {
        [TABLE_CALLS] = {"calls", "One call, with its callees", "", "calls/s", "function"},
        [TABLE_FUNCTIONS] = {"functions", "Functions", " s", "share", "function"},
        [TABLE_LINES] = {"lines", "Lines", " s", "share", "line"},
    };
    if (!rows)
        return;
    const char *unit = words[table].figure, *second = words[table].second;
    fprintf(out,
            "<section><h2>%s</h2>\n<table class=changes id=%s><thead><tr><th>before%s<th>%s"
            "<th>after%s<th>%s<th>change%s<td colspan=3><th class=what>%s<tbody>\n",
            words[table].title, words[table].id, unit, second, unit, second, unit,
            words[table].what);
    double greatest = fmax(fabs(change_seconds(rows[0].change)), rows[0].change->noise_s);
    size_t count = arrlenu(rows), folded = 0, left = 0;
    for (size_t i = 0; i < count; i++) {
        bool is_significant = rows[i].change->significance == CHANGE_SIGNIFICANT;
        if (limit ? i >= limit : i >= MOST_ROWS && !is_significant) {
            left++;
            continue;
        }
        bool is_folded = !limit && i >= USUAL_ROWS && !is_significant;
        fputs(is_folded ? "<tbody class=more>" : folded ? "<tbody>" : "", out);
        put_row(out, diff, &rows[i], greatest, table);
        folded += is_folded;
    }
    fputs("</table>\n", out);
    if (folded)
        fprintf(out,
                "<p class=key><label><input type=checkbox class=unfold> Show %zu more</label>\n",
                folded);
    if (left)
        fprintf(out, "<p class=key>%zu smaller changes are not in this file.\n", left);
    fputs("</section>\n", out);
    rows_free(rows);
}

static void put_bytes(FILE *out, const uint64_t bytes[SIDES])
{
    for (enum side side = BEFORE; side < SIDES; side++)
        fprintf(out, "<td class=share>%s", bytes[side] ? size_text((double)bytes[side]).text : "");
    fprintf(out, "<td>%s", bytes_difference_text(bytes).text);
}

/* Frees the rows. */
static void put_memory(FILE *out, struct row *rows)
{
    if (!rows)
        return;
    fputs("<section><h2>Memory</h2>\n<table id=memory><thead><tr><th class=share>peak before"
          "<th class=share>after<th>peak change<th class=share>kept before<th class=share>after"
          "<th>kept change<th class=what>line<tbody>\n",
          out);
    array_each (row, rows) {
        fputs("<tr>", out);
        put_bytes(out, row->memory->peak);
        put_bytes(out, row->memory->kept);
        put_text(out, "<td class=what><code>", row->text ?: row->name, "</code> ");
        put_text(out, "<small>", row->place, "</small>\n");
    }
    fputs("</table></section>\n", out);
    rows_free(rows);
}

void diff_write_html(const struct diff *diff, const struct report_options *options, FILE *out)
{
    fprintf(out,
            "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n"
            "<meta http-equiv=Content-Security-Policy "
            "content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:\">\n"
            "<meta name=viewport content='width=device-width, initial-scale=1'>\n"
            "<link rel=icon href='data:,'>\n<title>jitline diff</title>\n"
            "<style>\n%s</style>\n<h1>jitline diff <small>%s</small></h1>\n",
            diff_styles, basis_sentence(diff));
    put_sides(out, diff);
    char *conclusion = diff_conclusion(diff);
    put_text(out, "<p class=conclusion>", conclusion, "\n");
    free(conclusion);
    array_each (note, diff->notes)
        put_text(out, "<p>Note: ", note->message, "\n");
    fputs("<p><label><input type=checkbox id=significant> Significant changes only</label>\n", out);
    put_table(out, diff, rows_of_calls(diff), options->limit, TABLE_CALLS);
    put_table(out, diff, rows_of_functions(diff), options->limit, TABLE_FUNCTIONS);
    put_table(out, diff, rows_of_lines(diff), options->limit, TABLE_LINES);
    put_memory(out, rows_of_memory(diff));
    fprintf(out, "<p class=key>%s", diff->per_call ? per_call_key : "");
    for (size_t i = 0; i < CHANGE_SIGNIFICANT; i++)
        fprintf(out, "<br>%s%s", significance_keys[i],
                i == CHANGE_NOISE ? " The band behind a bar shows it." : "");
    fputs("\n</html>\n", out);
}
