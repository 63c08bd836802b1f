#include "report/diff/memory.h"

#include <math.h>

#include "base/containers.h"
#include "base/sort.h"
#include "report/history/memory_table.h"

#define LEAST_CHANGE_BYTES 10e6
#define LEAST_CHANGE 0.1
#define SAMPLE_BYTES 0.5e6
#define AGENTS_SAMPLE_BYTES 4e6

static double difference(const uint64_t bytes[SIDES])
{
    return (double)bytes[AFTER] - (double)bytes[BEFORE];
}

/* Beyond three standard errors of sampling, and large enough to matter. */
static bool has_changed(const struct diff *diff, const uint64_t bytes[SIDES])
{
    double both = (double)bytes[BEFORE] + (double)bytes[AFTER], change = fabs(difference(bytes));
    bool is_coarse =
        diff->sides[BEFORE].profile->capture.wide || diff->sides[AFTER].profile->capture.wide;
    return change >= LEAST_CHANGE_BYTES && change >= LEAST_CHANGE * both / 2 &&
           change >= 3 * sqrt(both * (is_coarse ? AGENTS_SAMPLE_BYTES : SAMPLE_BYTES));
}

/* What a window on a process ends with is partly chance: temporaries may be there or not. */
static bool kept_has_changed(const struct diff *diff, const struct memory_change *change)
{
    return !diff->sides[BEFORE].profile->capture.is_window &&
           !diff->sides[AFTER].profile->capture.is_window && has_changed(diff, change->kept);
}

static struct memory_change compare(const struct diff *diff, const struct cost *const costs[SIDES])
{
    struct memory_change change = {0};
    for (enum side side = BEFORE; side < SIDES; side++) {
        change.peak[side] = costs[side] ? costs[side]->peak_bytes : 0;
        change.kept[side] = costs[side] ? costs[side]->kept_bytes : 0;
    }
    change.is_significant = has_changed(diff, change.peak) || kept_has_changed(diff, &change);
    return change;
}

void diff_add_memory(struct diff *diff, const struct line_change *place,
                     const struct line_tally *const lines[SIDES])
{
    const struct cost *costs[SIDES];
    bool holds = false;
    for (enum side side = BEFORE; side < SIDES; side++) {
        costs[side] = lines[side] ? &lines[side]->cost : NULL;
        holds |= costs[side] && cost_holds_memory(costs[side]);
    }
    if (!holds || !diff_has_memory(diff))
        return;
    struct memory_change change = compare(diff, costs);
    change.place = *place;
    change.place.owner = NULL;
    arrput(diff->memory, change);
}

void diff_add_function_memory(struct diff *diff, const struct function_change *function)
{
    struct line_change place = {0};
    const struct line_tally *lines[SIDES] = {0};
    for (enum side side = BEFORE; side < SIDES; side++) {
        if (!function->tally[side])
            continue;
        place.function[side] = function->tally[side]->function;
        array_each (line, function->tally[side]->lines)
            lines[side] = (*line)->line ? lines[side] : *line;
    }
    diff_add_memory(diff, &place, lines);
}

static double size_of_change(const struct memory_change *change)
{
    return fmax(fabs(difference(change->peak)), fabs(difference(change->kept)));
}

static int compare_changes(const void *left, const void *right)
{
    const struct memory_change *a = left, *b = right;
    return (size_of_change(a) < size_of_change(b)) - (size_of_change(a) > size_of_change(b))
               ?: descending(a->peak[AFTER], b->peak[AFTER]);
}

void diff_judge_memory(struct diff *diff)
{
    if (diff_has_memory(diff))
        diff->memory_total =
            compare(diff, (const struct cost *[]){&diff->sides[BEFORE].tally->cost,
                                                  &diff->sides[AFTER].tally->cost});
    SORT(diff->memory, compare_changes);
}

struct size_text bytes_difference_text(const uint64_t bytes[SIDES])
{
    struct size_text result = {""};
    if (fabs(difference(bytes)) >= LEAST_SHOWN_BYTES)
        snprintf(result.text, sizeof(result.text), "%c%.24s", difference(bytes) < 0 ? '-' : '+',
                 size_text(fabs(difference(bytes))).text);
    return result;
}

char *memory_sentence(const struct diff *diff)
{
    const struct memory_change *total = &diff->memory_total;
    if (!total->is_significant)
        return xstrdup("");
    bool is_peak = has_changed(diff, total->peak);
    const uint64_t *bytes = is_peak ? total->peak : total->kept;
    return xasprintf(" Memory at the %s %s from %s to %s.", is_peak ? "peak" : "end",
                     difference(bytes) > 0 ? "grew" : "fell", size_text((double)bytes[BEFORE]).text,
                     size_text((double)bytes[AFTER]).text);
}
