#include "report/diff/rows.h"

#include <math.h>

#include "base/containers.h"
#include "base/strings.h"
#include "report/diff/memory.h"
#include "report/diff/work.h"

const char *const significance_keys[CHANGE_SIGNIFICANT] = {
    [CHANGE_NOISE] = "noise: within what sampling and two runs of one program differ by.",
    [CHANGE_IN_STEP] = "in step: the rest of the program moved alike, as with more work or a "
                       "slower machine.",
    [CHANGE_MOVED] = "moved: time moved between the lines of a function that changed the other "
                     "way. A processor's stalls shift like that, so go by the function.",
};
const char *const per_call_key = "A figure with a unit is for one call of its function, or of the "
                                 "counted function that calls it.";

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
    struct row row = {.change = &function->change, .function = function, .mark = ""};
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

static struct row *function_rows(const struct diff *diff, const struct function_change *functions)
{
    struct row *rows = NULL;
    array_each (function, functions)
        if (function->change.samples[BEFORE] || function->change.samples[AFTER])
            arrput(rows, function_row(diff, function));
    return rows;
}

struct row *rows_of_calls(const struct diff *diff)
{
    return function_rows(diff, diff->per_call);
}

struct row *rows_of_functions(const struct diff *diff)
{
    return function_rows(diff, diff->functions);
}

struct row *rows_of_lines(const struct diff *diff)
{
    struct row *rows = NULL;
    array_each (line, diff->lines)
        arrput(rows, line_row(diff, line));
    return rows;
}

struct row *rows_of_memory(const struct diff *diff)
{
    struct row *rows = NULL;
    array_each (change, diff->memory) {
        const struct line_change *place = &change->place;
        enum side side = line_side(place);
        if (!change->is_significant)
            continue;
        struct row row =
            place->line[side]
                ? line_row(diff, place)
                : (struct row){.name = name_of(diff, side, place->function[side], true),
                               .place = xstrdup(""),
                               .mark = ""};
        row.memory = change;
        arrput(rows, row);
    }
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
    return (const char *[]){"noise", "in step", "moved"}[change->significance];
}

struct count_text verdict_text(const struct change *change, bool is_function)
{
    struct count_text result;
    double ratio = change_at_equal_work(change, AFTER) / change->seconds[BEFORE];
    ratio = fmax(ratio, 1 / ratio);
    if (is_function && change->significance == CHANGE_SIGNIFICANT && ratio >= 1.05 && ratio < 1000)
        snprintf(result.text, sizeof(result.text), "%.*f× %s", ratio < 9.95, ratio,
                 significance_word(change));
    else
        snprintf(result.text, sizeof(result.text), "%s", significance_word(change));
    return result;
}

static struct count_text amount_text(const struct change *change, const char *sign, double seconds)
{
    struct count_text result;
    if (change->footing.calls > 0)
        snprintf(result.text, sizeof(result.text), "%s%.24s", sign,
                 seconds > 0 ? duration_text(seconds / change->footing.calls).text : "0");
    else
        snprintf(result.text, sizeof(result.text), "%s%.3f", sign, seconds);
    return result;
}

struct count_text figure_text(const struct change *change, enum side side)
{
    return amount_text(change, "", change_at_equal_work(change, side));
}

struct count_text difference_text(const struct change *change)
{
    double seconds = change_seconds(change);
    return amount_text(change, seconds < 0 ? "-" : "+", fabs(seconds));
}

struct count_text call_rate_text(const struct row *row, enum side side)
{
    return rate_text(row->function->tally[side]->calls.per_s);
}

struct percent_text percent_text(const struct change *change)
{
    struct percent_text result;
    double percent = change_percent(change);
    if (change->significance == CHANGE_MOVED)
        result.text[0] = '\0';
    else if (!change->samples[BEFORE] || !change->samples[AFTER])
        snprintf(result.text, sizeof(result.text), "%s", change->samples[AFTER] ? "new" : "gone");
    else if (percent >= 900)
        snprintf(result.text, sizeof(result.text), "×%.0f", percent / 100 + 1);
    else
        snprintf(result.text, sizeof(result.text), "%+.*f%%", fabs(percent) < 9.95, percent);
    return result;
}

const char *basis_sentence(const struct diff *diff)
{
    return diff->basis == BASIS_RATE ? "Comparing rates: CPU seconds for each second recorded."
                                     : "Comparing totals: the CPU seconds of each whole recording.";
}

static char *total_sentence(const struct diff *diff)
{
    const struct change *total = &diff->total;
    const char *unit = diff->basis == BASIS_RATE ? "s a second" : "s";
    if (!total->samples[BEFORE] || !total->samples[AFTER])
        return xasprintf("CPU time went from %.3f to %.3f %s.", total->seconds[BEFORE],
                         total->seconds[AFTER], unit);
    double percent = change_percent(total);
    if (total->significance == CHANGE_NOISE)
        return xasprintf("CPU time changed by %+.3f %s (%+.1f%%), which is within the noise of "
                         "%.3f s.",
                         change_seconds(total), unit, percent, total->noise_s);
    return xasprintf("CPU time %s by %.3f %s (%+.1f%%), which is beyond the noise of %.3f s.",
                     percent > 0 ? "grew" : "fell", fabs(change_seconds(total)), unit, percent,
                     total->noise_s);
}

/* Of the function whose time a call changed the most, with a space after it; or empty. */
static char *per_call_sentence(const struct diff *diff)
{
    array_each (function, diff->per_call) {
        const struct change *change = &function->change;
        if (change->significance != CHANGE_SIGNIFICANT)
            continue;
        char *name = name_of(diff, AFTER, function->tally[AFTER]->function, false);
        char *text = xasprintf("A call of %s is %s (%s): %s, where it took %s. ", name,
                               verdict_text(change, true).text, percent_text(change).text,
                               figure_text(change, AFTER).text, figure_text(change, BEFORE).text);
        free(name);
        return text;
    }
    return xstrdup("");
}

char *diff_conclusion(const struct diff *diff)
{
    size_t functions = 0, lines = 0;
    array_each (function, diff->functions)
        functions += function->change.significance == CHANGE_SIGNIFICANT;
    array_each (line, diff->lines)
        lines += line->change.significance == CHANGE_SIGNIFICANT;
    char *lead = per_call_sentence(diff), *total = total_sentence(diff), *text;
    char *memory = memory_sentence(diff);
    const char *work = "";
    array_each (function, diff->per_call)
        if (work_is_unequal(&function->change.footing))
            work = diff->basis == BASIS_RATE ? " The rate of calls changed too."
                                             : " But the runs did unequal work.";
    if (functions || lines)
        text = xasprintf("%s%s%s %zu function%s and %zu line%s changed significantly.", lead, total,
                         work, functions, functions == 1 ? "" : "s", lines, lines == 1 ? "" : "s");
    else if (diff->total.significance == CHANGE_NOISE && !*lead)
        text =
            xasprintf("No significant difference%s. %s%s", *memory ? " in time" : "", total, work);
    else
        text = xasprintf("%s%s%s No function or line stands out from the rest.", lead, total, work);
    free(lead);
    free(total);
    char *whole = xasprintf("%s%s", text, memory);
    free(memory);
    free(text);
    return whole;
}
