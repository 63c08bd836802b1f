/* A profile's stacks as functions alone, and the calls between those functions. */
#pragma once

#include "report/analysis/tally.h"
#include "report/analysis/weight.h"

struct function_stack {
    uint32_t *functions; /* merged ids, root first */
    size_t depth;        /* at least 1 */
    size_t paying;       /* the place of the one that is charged */
    uint64_t amount;
};

struct function_stacks {
    struct tally *tally;
    struct scale scale;
    struct function_stack *stacks; /* an stb_ds array; two may be equal */
};

struct function_stacks function_stacks_build(const struct profile *profile,
                                             const struct query *query, enum weight weight);
void function_stacks_free(struct function_stacks *stacks);

struct call_edge {
    uint32_t caller, callee;
    uint64_t total; /* the amount that passed through it, counting recursion once */
    uint64_t self;  /* what was charged to the callee right there */
    bool direct;    /* at least once, no function was left out between the two */
};

/*
 * An stb_ds array, for the caller to free, in order of callee and then caller. `kept` has an entry
 * for each function id, and calls pass through those that are false. NULL keeps all.
 */
struct call_edge *function_stacks_edges(const struct function_stacks *stacks, const bool *kept);
