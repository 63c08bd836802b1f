/* The table of who holds memory, for the formats that people read. */
#pragma once

#include "report/analysis/totals.h"
#include "report/history/memory.h"

#define LEAST_SHOWN_BYTES 1000000 /* two samples */

struct memory_row {
    const struct line_tally *line; /* of a line, or of a function that has none; or NULL */
    const char *label; /* what stands in place of that; else why it took memory, or NULL */
    uint64_t peak_bytes, kept_bytes;
    double growth_per_s;
    bool is_doubted; /* that the growth is its own */
};

/* Such as "grows by 2 MB a second", for the caller to free; or NULL. */
char *memory_row_growth(const struct memory_row *row);

/* The lists are stb_ds arrays. */
struct memory_table {
    struct memory_use use;
    struct memory_row *rows; /* the largest first, then what is nobody's, and last their sum */
    const char **doubts;     /* sentences */
    char *others;
};

/* It has at most `limit` lines, beside those that grow. `query` is the tally's. */
struct memory_table memory_table_of(const struct tally *tally, const struct query *query,
                                    size_t limit);
void memory_table_clear(struct memory_table *table);

static inline bool cost_holds_memory(const struct cost *cost)
{
    return cost->peak_bytes >= LEAST_SHOWN_BYTES || cost->kept_bytes >= LEAST_SHOWN_BYTES;
}
