#include "report/export/html_memory.h"

#include <math.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/size_text.h"
#include "base/sort.h"
#include "report/history/memory_table.h"

enum {
    MOST_ROWS = 10,
    MOST_POINTS = 600,
};

/* From this moment on, a process has so many bytes. */
struct level {
    uint64_t ns;
    size_t order;
    uint32_t process;
    uint64_t bytes;
};

static json_t *shown_json(uint64_t bytes)
{
    return html_string(bytes >= LEAST_SHOWN_BYTES ? size_text((double)bytes).text : "");
}

static json_t *row_json(const struct html_stacks *stacks, const struct memory_row *row)
{
    const struct line_tally *line = row->line ?: &(struct line_tally){0};
    char *words = memory_row_growth(row);
    json_t *growth = html_string(words);
    free(words);
    return json_pack("{so sI sI so so so so}", "function",
                     row->line ? html_function(stacks, line->function) : json_null(), "source",
                     (json_int_t)line->source, "line", (json_int_t)line->line, "label",
                     html_string(row->label), "peak", shown_json(row->peak_bytes), "kept",
                     shown_json(row->kept_bytes), "growth", growth);
}

/* [function, source, line, peak, kept] */
static json_t *lines_json(const struct html_stacks *stacks)
{
    json_t *list = json_array();
    array_each (line, stacks->tally->lines)
        if (line->line && cost_holds_memory(&line->cost))
            json_array_append_new(list, json_pack("[oIIoo]", html_function(stacks, line->function),
                                                  (json_int_t)line->source, (json_int_t)line->line,
                                                  shown_json(line->cost.peak_bytes),
                                                  shown_json(line->cost.kept_bytes)));
    return list;
}

static int compare_levels(const void *left, const void *right)
{
    const struct level *a = left, *b = right;
    return descending(b->ns, a->ns) ?: descending(b->order, a->order);
}

static struct level *list_levels(const struct profile *profile, const struct query *query,
                                 const struct memory_use *use)
{
    struct level *levels = NULL;
    bool *chosen = xcalloc(arrlenu(profile->processes), sizeof(*chosen));
    array_each (process, use->processes)
        chosen[process->id] = true;
    array_each (footprint, profile->footprints) {
        const struct footprint_row *row = &footprint->row;
        if (!chosen[row->process] ||
            !query_keeps_interval(query, &profile->intervals[footprint->interval]))
            continue;
        const uint64_t steps[][2] = {
            {row->peak_ns, row->peak_bytes}, {row->ns, row->bytes}, {row->ns, 0}};
        for (size_t i = 0; i < COUNT_OF(steps) - (row->fate == FATE_LIVES); i++) {
            struct level level = {footprint_time_ns(profile, footprint, steps[i][0]),
                                  arrlenu(levels), row->process, steps[i][1]};
            arrput(levels, level);
        }
    }
    free(chosen);
    SORT(levels, compare_levels);
    return levels;
}

/* [seconds, bytes] of all processes together. Points that are close share the highest. */
static json_t *curve_json(const struct profile *profile, const struct query *query,
                          const struct memory_use *use)
{
    json_t *points = json_array();
    struct level *levels = list_levels(profile, query, use);
    uint64_t *bytes = xcalloc(arrlenu(profile->processes), sizeof(*bytes));
    uint64_t total = 0, highest = 0, since_ns = levels ? levels[0].ns : 0;
    for (size_t i = 0, count = arrlenu(levels); i < count; i++) {
        total += levels[i].bytes - bytes[levels[i].process];
        bytes[levels[i].process] = levels[i].bytes;
        highest = total > highest ? total : highest;
        if (i + 1 < count &&
            levels[i + 1].ns - since_ns <= (levels[count - 1].ns - levels[0].ns) / MOST_POINTS)
            continue;
        json_array_append_new(
            points,
            json_pack("[fI]", round((double)levels[i].ns / NS_PER_MS) / 1000, (json_int_t)highest));
        since_ns = i + 1 < count ? levels[i + 1].ns : 0;
        highest = 0;
    }
    free(bytes);
    arrfree(levels);
    return points;
}

json_t *html_memory(const struct html_stacks *stacks, const struct query *query)
{
    const struct tally *tally = stacks->tally;
    if (!cost_holds_memory(&tally->cost))
        return json_null();
    struct memory_table table = memory_table_of(tally, query, MOST_ROWS);
    json_t *rows = json_array(), *doubts = json_array();
    bool was_killed = false;
    array_each (row, table.rows)
        json_array_append_new(rows, row_json(stacks, row));
    array_each (doubt, table.doubts)
        json_array_append_new(doubts, html_string(*doubt));
    array_each (process, table.use.processes)
        was_killed |= process->was_killed;
    json_t *memory =
        json_pack("{so so so so sI sb}", "rows", rows, "doubts", doubts, "lines",
                  lines_json(stacks), "curve", curve_json(tally->profile, query, &table.use),
                  "processes", (json_int_t)arrlen(table.use.processes), "wasKilled", was_killed);
    memory_table_clear(&table);
    return memory;
}
