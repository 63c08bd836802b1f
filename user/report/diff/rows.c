#include "report/diff/rows.h"

#include <math.h>

#include "base/containers.h"
#include "base/strings.h"
#include "report/text/page.h"

const char *const noise_key = "noise: within what sampling and two runs of one program differ by.";
const char *const in_step_key = "in step: the rest of the program moved alike, as with more work, "
                                "a longer recording or a slower machine.";

static char *name_of(const struct diff *diff, enum side side, uint32_t id, bool with_signature)
{
    const struct function_row *function = diff_function(diff, side, id);
    const char *name = function->name;
    if (function->source && (function->kind == KIND_NUMBA || function->kind == KIND_PYTHON))
        name = without_module(name, diff->sides[side].profile->sources[function->source].path);
    return with_signature && function->signature ? xasprintf("%s(%s)", name, function->signature)
                                                 : xstrdup(name);
}

static struct row function_row(const struct diff *diff, const struct function_change *function)
{
    struct row row = {.change = &function->change, .mark = ""};
    if (function->overhead != OVERHEAD_COUNT) {
        row.name = xasprintf("(%s)", overhead_names[function->overhead]);
        row.place = xstrdup("");
        return row;
    }
    enum side side = function_side(function);
    uint32_t id = function->tally[side]->function;
    row.name = name_of(diff, side, id, true);
    struct page page = {.profile = diff->sides[side].profile};
    row.place = xstrdup(short_path(page_function_file(&page, id)));
    if (function->tally[BEFORE])
        row.former = name_of(diff, BEFORE, function->tally[BEFORE]->function, true);
    if (row.former && strcmp(row.former, row.name) == 0) {
        free(row.former);
        row.former = NULL;
    }
    return row;
}

static char *text_of(const struct diff *diff, const struct line_change *line, enum side side)
{
    char *plain = source_line_plain(diff->sides[side].texts, line->source[side], line->line[side],
                                    TABS_EXPANDED);
    char *text = plain ? xstrdup(plain + strspn(plain, " ")) : NULL;
    free(plain);
    return text;
}

static struct row line_row(const struct diff *diff, const struct line_change *line)
{
    enum side side = line_side(line);
    const char *path = diff->sides[side].profile->sources[line->source[side]].path;
    /* A function, or a module's own line, that one side never sampled may well be in its source. */
    bool compared = line->function[BEFORE] && line->function[AFTER] &&
                    !ends_with(diff_function(diff, side, line->function[side])->name, "<module>");
    return (struct row){
        .change = &line->change,
        .name = name_of(diff, side, line->function[side], false),
        .place = xasprintf("%s:%u", short_path(path), line->line[side]),
        .text = text_of(diff, line, side),
        .former = line->edited ? text_of(diff, line, BEFORE) : NULL,
        .mark = !compared || line->line[!side] ? ""
                : side == AFTER                ? "+"
                                               : "-",
    };
}

struct row *rows_of_functions(const struct diff *diff)
{
    struct row *rows = NULL;
    array_each (function, diff->functions)
        arrput(rows, function_row(diff, function));
    return rows;
}

struct row *rows_of_lines(const struct diff *diff)
{
    struct row *rows = NULL;
    array_each (line, diff->lines)
        arrput(rows, line_row(diff, line));
    return rows;
}

void rows_free(struct row *rows)
{
    array_each (row, rows) {
        free(row->name);
        free(row->place);
        free(row->text);
        free(row->former);
    }
    arrfree(rows);
}

const char *significance_word(const struct change *change)
{
    if (change->significance == CHANGE_SIGNIFICANT)
        return change_seconds(change) > 0 ? "slower" : "faster";
    return change->significance == CHANGE_IN_STEP ? "in step" : "noise";
}

struct percent_text percent_text(const struct change *change)
{
    struct percent_text result;
    double percent = change_percent(change);
    if (!change->samples[BEFORE] || !change->samples[AFTER])
        snprintf(result.text, sizeof(result.text), "%s", change->samples[AFTER] ? "new" : "gone");
    else if (percent >= 900)
        snprintf(result.text, sizeof(result.text), "x%.0f", percent / 100 + 1);
    else
        snprintf(result.text, sizeof(result.text), "%+.*f%%", fabs(percent) < 9.95, percent);
    return result;
}

static char *total_sentence(const struct change *total)
{
    if (!total->samples[BEFORE] || !total->samples[AFTER])
        return xasprintf("CPU time went from %.3f s to %.3f s.", total->seconds[BEFORE],
                         total->seconds[AFTER]);
    double percent = change_percent(total);
    if (total->significance == CHANGE_NOISE)
        return xasprintf("CPU time changed by %+.3f s (%+.1f%%), which is within the noise of "
                         "%.3f s.",
                         change_seconds(total), percent, total->noise_s);
    return xasprintf("CPU time %s by %.3f s (%+.1f%%), which is beyond the noise of %.3f s.",
                     percent > 0 ? "grew" : "fell", fabs(change_seconds(total)), percent,
                     total->noise_s);
}

char *diff_conclusion(const struct diff *diff)
{
    size_t functions = 0, lines = 0;
    array_each (function, diff->functions)
        functions += function->change.significance == CHANGE_SIGNIFICANT;
    array_each (line, diff->lines)
        lines += line->change.significance == CHANGE_SIGNIFICANT;
    char *total = total_sentence(&diff->total), *text;
    if (functions || lines)
        text = xasprintf("%s %zu function%s and %zu line%s changed significantly.", total,
                         functions, functions == 1 ? "" : "s", lines, lines == 1 ? "" : "s");
    else if (diff->total.significance == CHANGE_NOISE)
        text = xasprintf("No significant difference. %s", total);
    else
        text = xasprintf("%s No function or line stands out from the rest.", total);
    free(total);
    return text;
}
