/* A diff in words, for the formats that people read. Its strings hold the target's own bytes. */
#pragma once

#include "report/diff/diff.h"

struct row {
    const struct change *change;
    char *name;       /* of the function */
    char *place;      /* its file; for a line, with the number */
    char *text;       /* of a line; NULL for a function, or if it is not known */
    char *former;     /* what it was before, if that differs; else NULL */
    const char *mark; /* "+" for an added line, "-" for a removed one, else "" */
};

/* stb_ds arrays, in the diff's order. */
struct row *rows_of_functions(const struct diff *diff);
struct row *rows_of_lines(const struct diff *diff);
void rows_free(struct row *rows);

/* "slower", "faster", "in step" or "noise". */
const char *significance_word(const struct change *change);

/* Such as "+12%", "new" or "gone". */
struct percent_text {
    char text[24];
} percent_text(const struct change *change);

/* The outcome in a sentence or two, for the caller to free. */
char *diff_conclusion(const struct diff *diff);

extern const char *const noise_key, *const in_step_key;
