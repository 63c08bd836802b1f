/* A diff in words, for the formats that people read. Its strings hold the target's own bytes. */
#pragma once

#include "report/diff/diff.h"
#include "report/text/page.h"

struct row {
    const struct change *change;
    const struct function_change *function; /* NULL for a line */
    const struct memory_change *memory;     /* in place of those two, or NULL */
    char *name;                             /* of the function */
    char *place;                            /* its file; for a line, with the number */
    char *text;       /* of a line; NULL for a function, or if it is not known */
    char *former;     /* what it was before, if that differs; else NULL */
    const char *mark; /* "+" for an added line, "-" for a removed one, else "" */
};

/* stb_ds arrays, in the diff's order. */
struct row *rows_of_calls(const struct diff *diff);
struct row *rows_of_functions(const struct diff *diff);
struct row *rows_of_lines(const struct diff *diff);
struct row *rows_of_memory(const struct diff *diff); /* only those that changed */
void rows_free(struct row *rows);

/* "slower", "faster", "moved", "in step" or "noise". */
const char *significance_word(const struct change *change);

/* The same, but such as "2.3× faster" for a function. A line's ratio would overstate its part. */
struct count_text verdict_text(const struct change *change, bool is_function);

/* A side's figure and the difference: in seconds of the basis, or such as "1.25 ms" for a call. */
struct count_text figure_text(const struct change *change, enum side side);
struct count_text difference_text(const struct change *change);

/* How often it was called in a second of its own running. */
struct count_text call_rate_text(const struct row *row, enum side side);

/* Such as "+12%", "new" or "gone". */
struct percent_text {
    char text[24];
} percent_text(const struct change *change);

/* The outcome in a sentence or two, for the caller to free. */
char *diff_conclusion(const struct diff *diff);

/* What is compared, as a sentence. */
const char *basis_sentence(const struct diff *diff);

/* What each mark but the last means, and what a figure with a unit does. */
extern const char *const significance_keys[CHANGE_SIGNIFICANT], *const per_call_key;
