/* What changed in who holds memory. */
#pragma once

#include "base/size_text.h"
#include "report/diff/changes.h"

/* Adds a row for these lines, either of which may be NULL, if they hold enough to compare. */
void diff_add_memory(struct diff *diff, const struct line_change *place,
                     const struct line_tally *const lines[SIDES]);

/* The same for what a function holds on no line. */
void diff_add_function_memory(struct diff *diff, const struct function_change *function);

/* Once all rows are there: sets the total, and puts the greatest change first. */
void diff_judge_memory(struct diff *diff);

/* Such as "+120 MB", or "" for no change. */
struct size_text bytes_difference_text(const uint64_t bytes[SIDES]);

/* A sentence on the total with a space before it, or "" if that has not changed. Free it. */
char *memory_sentence(const struct diff *diff);
