/* Tells changes from noise. */
#pragma once

#include "report/diff/changes.h"

struct noise {
    double hz[SIDES];
    double steadiness[SIDES]; /* 1 if its threads ran without a break, near 0 if in short bursts */
    double allowance;         /* for the difference between runs, as a fraction */
    struct change total;
};

/* Also judges the total. The functions must have been matched. */
struct noise noise_measure(const struct diff *diff);

/* Fills in the changes from their samples. They must be parts of the total that do not overlap. */
void noise_judge(const struct noise *noise, struct change **changes, size_t count);
