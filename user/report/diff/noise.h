/* Tells changes from noise. */
#pragma once

#include "report/diff/changes.h"

struct noise {
    double steadiness[SIDES]; /* 1 if its threads ran without a break, near 0 if in short bursts */
    double allowance;         /* for the difference between runs, as a fraction */
    struct change total;
    const struct function_change *per_call; /* the diff's */
};

/* Also judges the total. The functions must have been matched. */
struct noise noise_measure(const struct diff *diff);

/* Fills in one change from its samples and footing, without regard to the others. */
void noise_judge_alone(const struct noise *noise, struct change *change);

/* Fills in the changes from their samples. They must be parts of the total that do not overlap. */
void noise_judge(const struct noise *noise, struct change **changes, size_t count);
