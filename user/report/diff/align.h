/* Which lines of a piece of source became which, by their text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    UNALIGNED = -1
};

struct aligned_line {
    ptrdiff_t after; /* or UNALIGNED */
    bool edited;
};

/*
 * Takes two stb_ds arrays of lines, and gives an entry for each of `before`, for the caller to
 * free. Equal lines are matched in order, then those that moved, then those that took
 * another's place.
 */
struct aligned_line *align_lines(char *const *before, char *const *after);
