/*
 * Stacks as the call graphs show them: the user's functions, any that --function names, and then
 * the one thing beneath the last of those. Other frames are left out, unless the stack has nothing
 * of the user's or the query says not to roll up.
 */
#pragma once

#include "base/containers.h"
#include "report/analysis/tally.h"
#include "report/analysis/weight.h"

struct call_step {
    uint32_t callable;     /* a merged function, or an overhead: see callable_overhead() */
    uint32_t source, line; /* where it makes the next call; 0 if unknown */
};

struct call_path {
    const struct call_step *steps; /* root first; a function that calls itself has several */
    size_t depth;                  /* at least 1 */
    size_t charged;                /* the step whose self time this is */
    uint64_t amount;               /* of the weight; never 0 */
};

/* The path is valid during the call. */
typedef void call_path_visitor(const struct call_path *path, void *context);

void call_paths_visit(const struct profile *profile, const struct query *query, enum weight weight,
                      call_path_visitor *visit, void *context);

/* Overheads are numbered after the functions. OVERHEAD_COUNT for a function. */
static inline enum overhead callable_overhead(const struct profile *profile, uint32_t callable)
{
    size_t functions = arrlenu(profile->functions);
    return callable < functions ? OVERHEAD_COUNT : (enum overhead)(callable - functions);
}
