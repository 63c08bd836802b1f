#include "report/history/memory_table.h"

#include <sys/param.h>

#include "base/containers.h"
#include "base/size_text.h"
#include "base/sort.h"
#include "report/analysis/beneath.h"

#define LEAST_SHARE 0.002
#define MUCH_SHARE 0.1

static uint64_t most_of(const struct memory_row *row)
{
    return MAX(row->peak_bytes, row->kept_bytes);
}

static int compare_rows(const void *left, const void *right)
{
    const struct memory_row *a = left, *b = right;
    return descending(most_of(a), most_of(b)) ?: (a->line > b->line) - (a->line < b->line);
}

/* NOBODY_COUNT unless the function stands for one of those. */
static enum nobody nobody_of(const struct function_row *function)
{
    enum nobody nobody = 0;
    while (nobody < NOBODY_COUNT && (function->kind != KIND_NATIVE || function->object ||
                                     strcmp(function->name, nobody_name(nobody)) != 0))
        nobody++;
    return nobody;
}

/* A call that makes Numba compile does not look as if it took memory. */
static const char *compiling_label(const struct memory_row *row)
{
    array_each (item, row->line->beneath)
        if ((item->name == overhead_names[OVERHEAD_COMPILE] ||
             item->name == overhead_names[OVERHEAD_LOADING]) &&
            2 * MAX(item->cost.peak_bytes, item->cost.kept_bytes) > most_of(row))
            return item->name;
    return NULL;
}

static struct memory_row *list_rows(const struct tally *tally, const struct memory_use *use,
                                    struct memory_row nobody[NOBODY_COUNT])
{
    struct memory_row *rows = NULL;
    array_each (line, tally->lines) {
        struct place place = {line->function, line->source, line->line};
        struct memory_row row = {line, NULL, line->cost.peak_bytes, line->cost.kept_bytes,
                                 0,    false};
        enum nobody whose = nobody_of(&tally->profile->functions[line->function].row);
        row.label = whose < NOBODY_COUNT ? nobody_name(whose) : compiling_label(&row);
        array_each (growing, use->growing) {
            if (!place_equals((*growing)->place, place))
                continue;
            row.growth_per_s += (*growing)->growth.per_s;
            row.is_doubted |= (*growing)->tenure == TENURE_DOUBTED;
        }
        if (whose < NOBODY_COUNT) {
            row.line = NULL;
            nobody[whose] = row;
        } else if (most_of(&row)) {
            arrput(rows, row);
        }
    }
    for (size_t i = 0; i < OVERHEAD_COUNT; i++) {
        const struct cost *cost = &tally->overheads[i];
        struct memory_row row = {NULL, overhead_names[i], cost->peak_bytes, cost->kept_bytes, 0,
                                 false};
        if (most_of(&row))
            arrput(rows, row);
    }
    SORT(rows, compare_rows);
    return rows;
}

static bool is_much(const struct tally *tally, const struct memory_row *row)
{
    return row->growth_per_s > 0 ||
           (most_of(row) >= 10ULL * LEAST_SHOWN_BYTES &&
            ((double)row->peak_bytes > MUCH_SHARE * (double)tally->cost.peak_bytes ||
             (double)row->kept_bytes > MUCH_SHARE * (double)tally->cost.kept_bytes));
}

static void add_doubts(struct memory_table *table, const struct tally *tally,
                       const struct memory_row nobody[NOBODY_COUNT])
{
    bool grows_in_heap = false, shares = false;
    array_each (line, table->use.growing)
        grows_in_heap |= (*line)->tenure != TENURE_SURE;
    array_each (process, table->use.processes)
        shares |= process->shared_bytes >= LEAST_SHOWN_BYTES;
    bool was_attached = tally->profile->capture.is_window && nobody[NOBODY_KNOWN].growth_per_s <= 0;
    if (is_much(tally, &nobody[NOBODY_KNOWN]))
        arrput(table->doubts,
               was_attached
                   ? "Memory that was there before the capture has no known owner. To see "
                     "whose it is, start the program with jitline run."
                   : "Memory has no known owner if it was there before the capture, or came "
                     "without a fault, or in a few huge pages at a time.");
    if (grows_in_heap || is_much(tally, &nobody[NOBODY_SINCE_FREED]))
        arrput(table->doubts,
               "An allocator hands freed pages to other lines unseen, and they stay with the line "
               "that touched them first. To give each array pages of its own, run with "
               "MALLOC_MMAP_THRESHOLD_=65536. For Python's small objects, use tracemalloc.");
    if (shares)
        arrput(table->doubts,
               "What a forked process shares with its parent is counted only there.");
}

char *memory_row_growth(const struct memory_row *row)
{
    return row->growth_per_s <= 0
               ? NULL
               : xasprintf("grows by %s a second%s", size_text(row->growth_per_s).text,
                           row->is_doubted
                               ? ", but probably another line reuses these pages and keeps them"
                               : "");
}

static void add_row(struct memory_table *table, struct memory_row row)
{
    if (most_of(&row) >= LEAST_SHOWN_BYTES)
        arrput(table->rows, row);
}

struct memory_table memory_table_of(const struct tally *tally, const struct query *query,
                                    size_t limit)
{
    struct memory_table table = {.use = memory_use_of(tally->profile, query)};
    struct memory_row nobody[NOBODY_COUNT] = {0}, rest = {0};
    struct memory_row *all = list_rows(tally, &table.use, nobody);
    uint64_t least =
        MAX((uint64_t)(LEAST_SHARE * (double)tally->cost.peak_bytes), LEAST_SHOWN_BYTES);
    array_each (row, all) {
        if (row->growth_per_s > 0 || (arrlenu(table.rows) < limit && most_of(row) >= least)) {
            arrput(table.rows, *row);
        } else {
            rest.peak_bytes += row->peak_bytes;
            rest.kept_bytes += row->kept_bytes;
        }
    }
    size_t others = arrlenu(all) - arrlenu(table.rows);
    rest.label = table.others = xasprintf("%zu other line%s", others, others == 1 ? "" : "s");
    add_row(&table, rest);
    for (size_t i = 0; i < NOBODY_COUNT; i++)
        add_row(&table, nobody[i]);
    bool is_all = !query_needs_stacks(query) && !query->threads;
    add_row(&table, (struct memory_row){NULL, is_all ? "in all (RSS)" : "in all",
                                        tally->cost.peak_bytes, tally->cost.kept_bytes, 0, false});
    add_doubts(&table, tally, nobody);
    arrfree(all);
    return table;
}

void memory_table_clear(struct memory_table *table)
{
    memory_use_clear(&table->use);
    arrfree(table->rows);
    arrfree(table->doubts);
    free(table->others);
}
