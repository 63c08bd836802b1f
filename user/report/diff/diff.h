/* Compares two recordings, by function and by line. docs/reference/diff.md gives the method. */
#pragma once

#include "report/diff/changes.h"

#define DEFAULT_NOISE_PERCENT 5.0

/* Takes a diff with its sides' first fields, `noise_percent` and `basis` set, and fills in the
 * rest. */
void diff_build(struct diff *diff);

/* Leaves the profiles and queries, which are the caller's. */
void diff_clear(struct diff *diff);

/* Whether total CPU time grew beyond noise, and by more than `percent`. */
bool diff_grew_beyond(const struct diff *diff, double percent);

/* Whether it would have, had it not made fewer calls instead, as a program does in a set time. */
bool diff_calls_grew_beyond(const struct diff *diff, double percent);
