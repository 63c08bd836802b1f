/* A diff as one page, which has no script and asks for nothing else. */
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/embed.h"
#include "base/markup.h"
#include "report/diff/formats.h"
#include "report/diff/rows.h"

EMBED_FILE(diff_styles, "user/report/diff/page.css");

enum {
    USUAL_ROWS = 12 /* beyond these, only significant ones */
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
    fputs("<table><tr><td><th>CPU s<th>wall s<th>samples<th class=words>recording\n", out);
    for (enum side which = BEFORE; which < SIDES; which++) {
        const struct diff_side *side = &diff->sides[which];
        fprintf(out, "<tr><th class=words>%s<td>%.3f<td>%.3f<td>%llu",
                which == BEFORE ? "before" : "after", diff->total.seconds[which],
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
            "<td class=change><svg viewBox='-100 0 200 10' preserveAspectRatio=none "
            "aria-hidden=true><rect class=margin x='%.1f' width='%.1f' height='10'/>"
            "<rect x='%.1f' y='2' width='%.1f' height='6'/></svg>",
            -noise, 2 * noise, fmin(length, 0), fabs(length));
}

static void put_row(FILE *out, const struct diff *diff, const struct row *row, double greatest,
                    bool line)
{
    const struct change *change = row->change;
    fprintf(out, "<tr class=%s>",
            change->significance == CHANGE_SIGNIFICANT ? significance_word(change) : "noise");
    for (enum side side = BEFORE; side < SIDES; side++)
        fprintf(out, "<td>%.3f<td>%.1f%%", change->seconds[side],
                tally_percent(diff->sides[side].tally, change->samples[side]));
    fprintf(out, "<td class=change>%+.3f<td class=change>%s", change_seconds(change),
            percent_text(change).text);
    put_bar(out, change, greatest);
    fprintf(out, "<td class='change words'>%s<td class=what>", significance_word(change));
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
                      bool lines)
{
    if (!rows)
        return;
    fprintf(out,
            "<h2>%s</h2>\n<table class=changes id=%s><thead><tr><th>before s<th>share<th>after s"
            "<th>share<th>change s<td colspan=3><th class=what>%s<tbody>\n",
            lines ? "Lines" : "Functions", lines ? "lines" : "functions",
            lines ? "line" : "function");
    double greatest = fmax(fabs(change_seconds(rows[0].change)), rows[0].change->noise_s);
    size_t left = 0;
    for (size_t i = 0; i < arrlenu(rows); i++) {
        if (limit ? i < limit
                  : i < USUAL_ROWS || rows[i].change->significance == CHANGE_SIGNIFICANT)
            put_row(out, diff, &rows[i], greatest, lines);
        else
            left++;
    }
    fputs("</table>\n", out);
    if (left)
        fprintf(out, "<p class=key>And %zu more: see them with --limit.\n", left);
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
            "<style>\n%s</style>\n<h1>jitline diff</h1>\n",
            diff_styles);
    put_sides(out, diff);
    char *conclusion = diff_conclusion(diff);
    put_text(out, "<p class=conclusion>", conclusion, "\n");
    free(conclusion);
    array_each (note, diff->notes)
        put_text(out, "<p>Note: ", note->message, "\n");
    fputs("<p><label><input type=checkbox id=significant> Significant changes only</label>\n", out);
    put_table(out, diff, rows_of_functions(diff), options->limit, false);
    put_table(out, diff, rows_of_lines(diff), options->limit, true);
    fprintf(out, "<p class=key>%s The band behind a bar shows it.<br>%s\n</html>\n", noise_key,
            in_step_key);
}
