/* A diff as JSON. docs/reference/json.md lists its keys, which scripts rely on. */
#include <jansson.h>

#include "base/clock.h"
#include "base/containers.h"
#include "report/diff/formats.h"
#include "report/export/json_values.h"

enum {
    DIFF_VERSION = 1
};

static const char *const side_names[SIDES] = {"before", "after"};

static json_t *path_of(const struct diff *diff, enum side side, uint32_t source)
{
    return text(source ? diff->sides[side].profile->sources[source].path : NULL);
}

static void set_change(json_t *object, const struct diff *diff, const struct change *change)
{
    static const char *const names[] = {"noise", "in_step", "moved", "changed"};
    set(object, "before_s", json_real(change->seconds[BEFORE]));
    set(object, "after_s", json_real(change->seconds[AFTER]));
    set(object, "change_s", json_real(change_seconds(change)));
    set(object, "change_percent",
        change->samples[BEFORE] ? json_real(change_percent(change)) : json_null());
    set(object, "before_percent",
        json_real(tally_percent(diff->sides[BEFORE].tally, change->samples[BEFORE])));
    set(object, "after_percent",
        json_real(tally_percent(diff->sides[AFTER].tally, change->samples[AFTER])));
    set(object, "per_call", json_boolean(change->footing.calls > 0));
    set(object, "noise_s", json_real(change->noise_s));
    set(object, "finding", text(names[change->significance]));
    set(object, "significant", json_boolean(change->significance == CHANGE_SIGNIFICANT));
}

static json_t *side_json(const struct diff_side *side)
{
    const struct tally *tally = side->tally;
    json_t *object = json_object();
    set(object, "path", text(side->path));
    set(object, "title", text(side->profile->capture.title));
    set(object, "hz", count(side->profile->capture.hz));
    set(object, "wall_s", json_real((double)tally->wall_ns / NS_PER_S));
    set(object, "user_s", json_real(tally_seconds(tally, tally->cost.user)));
    set(object, "sys_s",
        side->profile->capture.measured_sys ? json_real(tally_seconds(tally, tally->cost.sys))
                                            : json_null());
    set(object, "samples", count(cost_cpu(&tally->cost)));
    set(object, "lost_samples", count(tally->lost));
    return object;
}

static json_t *total_seconds(const struct function_change *function, enum side side)
{
    if (function->overhead != OVERHEAD_COUNT)
        return json_real(function->change.seconds[side]);
    const struct function_tally *tally = function->tally[side];
    return json_real(tally ? (double)tally->total / function->change.footing.samples_a_second[side]
                           : 0);
}

static json_t *per_call_seconds(const struct function_change *function, enum side side)
{
    return measure(function->tally[side] ? function->tally[side]->calls.each_s : 0);
}

static json_t *function_json(const struct diff *diff, const struct function_change *function)
{
    json_t *object = json_object();
    enum side side = function_side(function);
    if (function->tally[side]) {
        const struct function_row *row = diff_function(diff, side, function->tally[side]->function);
        set_function(object, "name", row);
        set(object, "file", path_of(diff, side, row->source));
    } else {
        set(object, "name", text(overhead_names[function->overhead]));
        set(object, "signature", json_null());
        set(object, "kind", text("overhead"));
        set(object, "file", json_null());
    }
    const struct function_tally *before = function->tally[BEFORE];
    const struct function_row *former =
        before ? diff_function(diff, BEFORE, before->function) : NULL;
    set(object, "before_name", text(former ? former->name : NULL));
    set(object, "before_signature", text(former ? former->signature : NULL));
    set_change(object, diff, &function->change);
    set(object, "before_total_s", total_seconds(function, BEFORE));
    set(object, "after_total_s", total_seconds(function, AFTER));
    set(object, "before_per_call_s", per_call_seconds(function, BEFORE));
    set(object, "after_per_call_s", per_call_seconds(function, AFTER));
    return object;
}

static json_t *source_json(const struct diff *diff, const struct line_change *line, enum side side)
{
    return plain_string(line->line[side]
                            ? source_line_plain(diff->sides[side].texts, line->source[side],
                                                line->line[side], TABS_KEPT)
                            : NULL);
}

static json_t *place_json(const struct diff *diff, const struct line_change *line)
{
    json_t *object = json_object();
    enum side side = line_side(line);
    set(object, "file", path_of(diff, side, line->source[side]));
    set(object, "line", line->line[side] ? count(line->line[side]) : json_null());
    set_function(object, "function", diff_function(diff, side, line->function[side]));
    set(object, "source", source_json(diff, line, side));
    set(object, "before_line", line->line[BEFORE] ? count(line->line[BEFORE]) : json_null());
    set(object, "after_line", line->line[AFTER] ? count(line->line[AFTER]) : json_null());
    set(object, "before_source", source_json(diff, line, BEFORE));
    set(object, "edited", json_boolean(line->edited));
    return object;
}

static json_t *line_json(const struct diff *diff, const struct line_change *line)
{
    json_t *object = place_json(diff, line);
    set_change(object, diff, &line->change);
    return object;
}

static json_t *with_bytes(json_t *object, const struct memory_change *change)
{
    set(object, "before_peak_bytes", count(change->peak[BEFORE]));
    set(object, "after_peak_bytes", count(change->peak[AFTER]));
    set(object, "before_kept_bytes", count(change->kept[BEFORE]));
    set(object, "after_kept_bytes", count(change->kept[AFTER]));
    set(object, "significant", json_boolean(change->is_significant));
    return object;
}

static json_t *memory_json(const struct diff *diff)
{
    if (!diff_has_memory(diff))
        return json_null();
    json_t *object = with_bytes(json_object(), &diff->memory_total), *lines = json_array();
    array_each (change, diff->memory)
        json_array_append_new(lines, with_bytes(place_json(diff, &change->place), change));
    set(object, "lines", lines);
    return object;
}

void diff_write_json(const struct diff *diff, const struct report_options *options, FILE *out)
{
    (void)options;
    json_t *root = json_start(), *totals = json_object();
    json_t *functions = json_array(), *lines = json_array(), *notes = json_array();
    set(root, "basis", text(basis_names[diff->basis]));
    set(root, "version", count(DIFF_VERSION));
    for (enum side side = BEFORE; side < SIDES; side++)
        set(root, side_names[side], side_json(&diff->sides[side]));
    set(root, "noise_percent", json_real(diff->noise_percent));
    set_change(totals, diff, &diff->total);
    set(root, "totals", totals);
    array_each (function, diff->functions)
        json_array_append_new(functions, function_json(diff, function));
    set(root, "functions", functions);
    array_each (line, diff->lines)
        json_array_append_new(lines, line_json(diff, line));
    set(root, "lines", lines);
    set(root, "memory", memory_json(diff));
    array_each (note, diff->notes) {
        json_t *object = json_object();
        set(object, "code", text(note->code));
        set(object, "message", text(note->message));
        json_array_append_new(notes, object);
    }
    set(root, "notes", notes);
    json_finish(root, out);
}
