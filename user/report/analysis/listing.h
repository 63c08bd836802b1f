/* A function's source with each line's cost, ready for a view to draw. */
#pragma once

#include "report/analysis/source_text.h"
#include "report/analysis/tally.h"

struct listing_row {
    uint32_t source, line;          /* both 0 for the time that has no line */
    const struct line_tally *tally; /* NULL if no sample touched it */
    bool filler;                    /* blank, a comment or a docstring */
    bool no_code;                   /* a statement that left no machine code */
};

struct listings;

struct listings *listings_new(const struct tally *tally, struct source_texts *texts);
void listings_free(struct listings *listings);

/*
 * An stb_ds array, for the caller to free: the whole function, then the lines inlined into it from
 * other files, then its time without a line.
 */
struct listing_row *listing_rows(struct listings *listings, const struct function_tally *function);
