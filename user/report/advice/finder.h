/* What the kinds of finding share while they are made. Only this directory includes it. */
#pragma once

#include "report/advice/bound.h"
#include "report/advice/finding.h"
#include "report/numba/pools.h"

#define LEAST_SPEEDUP 1.1

struct finder {
    const struct measures *measures;
    const struct query *query;
    struct pools pools;
    struct finding *findings;
};

/* What a remedy could save at best. */
struct gain {
    double wall, cpu;
};

/* Work that many threads share shortens the run by its share; one thread's, by all its length. */
struct gain finder_saving(const struct finder *finder, struct sighting sighting);

/* How many times faster the program would be. */
double finder_speedup(const struct finder *finder, struct gain saved);

/*
 * Adds the finding if it has a place and gains enough, and returns whether it did. Takes over its
 * message, which ends in words that lead up to the gain, and its cure.
 */
bool finder_add(struct finder *finder, struct finding finding, struct gain saved);

/* The same for one whose gain has no figure. Its message is whole. */
void finder_add_plain(struct finder *finder, struct finding finding);

/* `function` is 0 for any. */
bool finder_has(const struct finder *finder, const char *code, uint32_t function);

/* A function's CPU time with its callees, apart from start-up. */
double finder_function_seconds(const struct finder *finder, uint32_t function);
