/* What the call trees and the pictures of stacks measure. To add one, give it a row in weight.c. */
#pragma once

#include "profile/profile.h"
#include "report/analysis/cost.h"

enum weight {
    WEIGHT_CPU,
    WEIGHT_WAIT,
    WEIGHT_COUNT,
};

extern const struct weight_facts {
    const char *name, *description;
    const char *noun; /* as in "4.90 s of ..." */
    uint64_t (*amount)(const struct cost *cost);
    uint64_t per_second; /* the amount in a second; 0 if it counts samples */
    uint64_t per_count;  /* the amount that the folded format counts as one */
} weights[WEIGHT_COUNT];

/* False if there is no such weight. */
bool weight_named(const char *name, enum weight *weight);

/* Turns the amounts of one report into figures. */
struct scale {
    enum weight weight;
    uint64_t whole, per_second;
};

struct scale scale_of(enum weight weight, const struct profile *profile, const struct cost *whole);

static inline double scale_seconds(const struct scale *scale, uint64_t amount)
{
    return (double)amount / (double)scale->per_second;
}

static inline double scale_percent(const struct scale *scale, uint64_t amount)
{
    return amount ? 100.0 * (double)amount / (double)scale->whole : 0;
}

/* If `whole` has nothing of this weight, a sentence that says so and what to do; or else NULL. */
const char *weight_lack(enum weight weight, const struct profile *profile,
                        const struct cost *whole);
