/* Pairs the functions and the lines of two recordings, and counts each pair's samples. */
#pragma once

#include "report/diff/changes.h"

/* Fills in the diff's functions. */
void match_functions(struct diff *diff);

struct line_doubts {
    bool by_number; /* some lines had no text to go by */
    bool one_sided; /* some function had lines in only one recording */
};

/* Adds the lines of one of those functions to the diff's lines. */
void match_lines(struct diff *diff, const struct function_change *function,
                 struct line_doubts *doubts);
