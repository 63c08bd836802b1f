#include "report/diff/diff.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/sort.h"
#include "report/diff/match.h"
#include "report/diff/memory.h"
#include "report/diff/noise.h"
#include "report/diff/work.h"
#include "report/text/page.h"

const char *const basis_names[BASIS_COUNT] = {"total", "rate"};

enum {
    FEW_SAMPLES = 100,
    NOTABLE_LOSS_PERCENT = 1
};

static void add_note(struct diff *diff, const char *code, char *message)
{
    struct diff_note note = {.code = code};
    note.message = message;
    arrput(diff->notes, note);
}

static void note_side(struct diff *diff, const struct diff_side *side)
{
    uint64_t samples = cost_cpu(&side->tally->cost), lost = side->tally->lost;
    if (samples < FEW_SAMPLES)
        add_note(diff, "few_samples",
                 xasprintf("%s has %s CPU samples%s, so only a large change can be seen.",
                           side->path, samples ? "few" : "no",
                           query_has_filter(&side->query) ? " that match the filters" : ""));
    double starved = (double)side->tally->cost.waits[WAIT_CPU] / NS_PER_S;
    if (samples >= FEW_SAMPLES && starved > tally_seconds(side->tally, samples) / 2)
        add_note(diff, "contended",
                 xasprintf("%s waited %.1f s for a CPU. On a busy machine the same work takes a "
                           "varying time: record on a quiet one, or raise --noise.",
                           side->path, starved));
    if (lost * 100 > samples * NOTABLE_LOSS_PERCENT)
        add_note(diff, "lost_samples",
                 xasprintf("%s lost samples, so its times are too low. Record it again with a "
                           "lower -F.",
                           side->path));
}

static void note_unequal_work(struct diff *diff)
{
    const struct function_change *hottest = NULL;
    array_each (function, diff->per_call)
        if (work_is_unequal(&function->change.footing) &&
            (!hottest || function->change.samples[AFTER] > hottest->change.samples[AFTER]))
            hottest = function;
    if (!hottest || diff->basis != BASIS_TOTAL)
        return;
    const struct function_tally *const *tally = hottest->tally;
    add_note(diff, "unequal_work",
             xasprintf("The two runs did unequal work: %s was called about %s times before and %s "
                       "after. Go by the time a call, not by the totals.",
                       diff_function(diff, AFTER, tally[AFTER]->function)->name,
                       rate_text(tally[BEFORE]->calls.count).text,
                       rate_text(tally[AFTER]->calls.count).text));
}

static void add_notes(struct diff *diff, struct line_doubts doubts)
{
    const struct capture_row *before = &diff->sides[BEFORE].profile->capture;
    const struct capture_row *after = &diff->sides[AFTER].profile->capture;
    note_unequal_work(diff);
    note_side(diff, &diff->sides[BEFORE]);
    note_side(diff, &diff->sides[AFTER]);
    if (before->measured_sys != after->measured_sys)
        add_note(diff, "sys_on_one_side",
                 xasprintf("%s did not measure sys time, so its times are too low. Record both "
                           "with the same rights.",
                           diff->sides[before->measured_sys ? AFTER : BEFORE].path));
    if (strcmp(before->host, after->host) != 0)
        add_note(diff, "different_hosts",
                 xasprintf("The recordings are from different hosts, %s and %s. If their speeds "
                           "differ, go by the shares.",
                           before->host, after->host));
    if (doubts.by_number)
        add_note(diff, "lines_by_number",
                 xstrdup("Some source text is not in the recordings, so its lines are matched by "
                         "number, which is wrong if the file was edited."));
    if (doubts.one_sided)
        add_note(diff, "lines_on_one_side",
                 xstrdup("Some functions have lines in only one recording, so they are compared "
                         "only as a whole."));
}

static int compare_changes(const struct change *a, const struct change *b)
{
    double first = fabs(change_seconds(a)), second = fabs(change_seconds(b));
    int order = (first < second) - (first > second);
    return order ? order : descending(a->samples[AFTER], b->samples[AFTER]);
}

static int compare_functions(const void *left, const void *right)
{
    const struct function_change *a = left, *b = right;
    return compare_changes(&a->change, &b->change);
}

static int compare_lines(const void *left, const void *right)
{
    const struct line_change *a = left, *b = right;
    int order = compare_changes(&a->change, &b->change);
    return order ? order : descending(b->line[line_side(b)], a->line[line_side(a)]);
}

/*
 * A processor runs many lines at once, and is sampled where it stalls. When a stall is cured, the
 * next one shows, on a line that is no worse than it was.
 */
static bool has_moved(const struct diff *diff, const struct line_change *line)
{
    const struct function_change *function = line->owner;
    enum side side = function_side(function);
    return diff_function(diff, side, function->tally[side]->function)->kind != KIND_PYTHON &&
           line->change.significance == CHANGE_SIGNIFICANT &&
           function->change.significance == CHANGE_SIGNIFICANT &&
           change_seconds(&line->change) * change_seconds(&function->change) < 0;
}

static void judge(struct diff *diff)
{
    struct noise noise = noise_measure(diff);
    diff->total = noise.total;
    struct change **changes = NULL;
    array_each (function, diff->functions)
        arrput(changes, &function->change);
    noise_judge(&noise, changes, arrlenu(changes));
    arrfree(changes);
    array_each (line, diff->lines)
        arrput(changes, &line->change);
    noise_judge(&noise, changes, arrlenu(changes));
    arrfree(changes);
    array_each (line, diff->lines) {
        if (has_moved(diff, line))
            line->change.significance = CHANGE_MOVED;
        line->owner = NULL;
    }
    array_each (function, diff->per_call)
        noise_judge_alone(&noise, &function->change);
}

void diff_build(struct diff *diff)
{
    for (struct diff_side *side = diff->sides; side < diff->sides + SIDES; side++) {
        side->tally = tally_build(side->profile, &side->query);
        side->texts = source_texts_new(side->profile);
    }
    struct line_doubts doubts = {0};
    if (diff->basis == BASIS_COUNT)
        diff->basis = work_usual_basis(diff);
    match_functions(diff);
    work_weigh_functions(diff);
    array_each (function, diff->functions)
        match_lines(diff, function, &doubts);
    array_each (function, diff->holders)
        match_lines(diff, function, &doubts);
    judge(diff);
    diff_judge_memory(diff);
    SORT(diff->functions, compare_functions);
    SORT(diff->per_call, compare_functions);
    SORT(diff->lines, compare_lines);
    add_notes(diff, doubts);
}

void diff_clear(struct diff *diff)
{
    for (struct diff_side *side = diff->sides; side < diff->sides + SIDES; side++) {
        tally_free(side->tally);
        source_texts_free(side->texts);
    }
    array_each (note, diff->notes)
        free(note->message);
    arrfree(diff->notes);
    arrfree(diff->functions);
    arrfree(diff->per_call);
    arrfree(diff->lines);
    arrfree(diff->holders);
    arrfree(diff->memory);
}

bool diff_grew_beyond(const struct diff *diff, double percent)
{
    return diff->total.significance == CHANGE_SIGNIFICANT && change_percent(&diff->total) > percent;
}

bool diff_calls_grew_beyond(const struct diff *diff, double percent)
{
    bool fell = diff->total.significance == CHANGE_SIGNIFICANT && change_seconds(&diff->total) < 0;
    bool is_unequal = false;
    array_each (function, diff->per_call)
        is_unequal |= work_is_unequal(&function->change.footing);
    return is_unequal && !fell &&
           100 * work_change_at_equal_calls(diff) > percent * diff->total.seconds[BEFORE];
}
