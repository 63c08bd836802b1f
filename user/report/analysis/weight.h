/* What the call trees and the pictures of stacks measure. To add one, give it a row in weight.c. */
#pragma once

#include "profile/profile.h"
#include "report/analysis/cost.h"

enum weight {
    WEIGHT_CPU,
    WEIGHT_WAIT,
    WEIGHT_MEMORY,
    WEIGHT_KEPT,
    WEIGHT_COUNT,
};

extern const struct weight_facts {
    const char *name, *description;
    const char *noun; /* as in "4.90 s of ..." */
    uint64_t (*amount)(const struct cost *cost);
    bool is_bytes;      /* so its unit is a megabyte, and not a second */
    uint64_t per_unit;  /* the amount in one; 0 if it counts samples */
    uint64_t per_count; /* the amount that the folded format counts as one */
} weights[WEIGHT_COUNT];

/* False if there is no such weight. */
bool weight_named(const char *name, enum weight *weight);

/* Turns the amounts of one report into figures. */
struct scale {
    enum weight weight;
    uint64_t whole, per_unit;
};

struct scale scale_of(enum weight weight, const struct profile *profile, const struct cost *whole);

/* In seconds or megabytes, with as many decimals as suit those. */
struct figure {
    char text[32];
} scale_figure(const struct scale *scale, uint64_t amount);

static inline const char *scale_unit(const struct scale *scale)
{
    return weights[scale->weight].is_bytes ? "MB" : "s";
}

static inline double scale_percent(const struct scale *scale, uint64_t amount)
{
    return amount ? 100.0 * (double)amount / (double)scale->whole : 0;
}

/* If `whole` has nothing of this weight, a sentence that says so and what to do; or else NULL. */
const char *weight_lack(enum weight weight, const struct profile *profile,
                        const struct cost *whole);
