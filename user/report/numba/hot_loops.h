/*
 * The loops of Numba code that time was spent in. A sample counts for the innermost one on its
 * stack, with whatever that called.
 *
 * LLVM makes several machine loops of one in the source: unrolled, SIMD, and for the remainder.
 * Those are one loop here, known by its code, its line and what it lies `within`.
 */
#pragma once

#include "report/assembly/assembly.h"

/* A loop with less of the CPU time is neither listed nor judged, or is not compiled again. */
#define LEAST_LISTED_PERCENT 2
#define LEAST_EXPLAINED_PERCENT 5

enum callee_kind {
    CALLEE_MATHS,
    CALLEE_COUNTING, /* of references */
    CALLEE_ALLOCATOR,
    CALLEE_PARTITION, /* the part of a sort that grows faster than the array */
    CALLEE_KIND_COUNT,
};

struct callee_time {
    uint64_t samples;
    struct place place; /* the line with the most */
    uint32_t function;  /* that this line called, or for a partition that itself */
};

/* Plain numbers count CPU samples. */
struct hot_loop {
    uint32_t code;      /* the user's, that holds it or calls it; see assembly_original() */
    struct place place; /* of its `for` or `while`, or of the call that it is within */
    const char *within; /* such as "np.sort"; "" for a loop that the user wrote */
    bool is_projects;

    uint64_t samples, on_one_thread, in_pool;
    struct callee_time callees[CALLEE_KIND_COUNT];
    struct place *context; /* the user's Numba lines on its heaviest stack, as an stb_ds array */

    /* The machine loop with the most samples. */
    const struct asm_routine *routine;
    const struct asm_loop *shape;
    uint64_t in_shape, on_memory; /* the second: in those of its instructions that load or store */
    uint64_t around;              /* in the instructions of the loop around it */
    bool has_inner_loops;
    bool is_brief;   /* it makes so few turns at a time that no cure for it would pay */
    bool is_settled; /* it is SIMD, and moves and computes whole vectors of one precision */
};

struct hot_loops {
    const struct profile *profile;
    struct assembly *assembly;
    struct hot_loop *all; /* an stb_ds array, the most samples first */
    uint64_t samples;     /* of all code */
};

struct hot_loops *hot_loops_find(const struct profile *profile, const struct query *query);

/* Accepts NULL. */
void hot_loops_free(struct hot_loops *loops);

static inline bool hot_loop_is_listed(const struct hot_loops *loops, const struct hot_loop *loop)
{
    return 100 * loop->samples >= LEAST_LISTED_PERCENT * loops->samples;
}

static inline bool hot_loop_is_worth_explaining(const struct hot_loops *loops,
                                                const struct hot_loop *loop)
{
    return 100 * loop->samples >= LEAST_EXPLAINED_PERCENT * loops->samples;
}

/* Whether so much of its time is in such callees that they are a cause of it. */
static inline bool hot_loop_is_held_by(const struct hot_loop *loop, enum callee_kind kind)
{
    return loop->callees[kind].samples * 10 >= loop->samples * 3;
}

/* Visits the instructions of its machine loop, without those of inner ones. */
#define hot_loop_each(instruction, hot)                                                            \
    for (const struct asm_instruction *instruction =                                               \
             (hot)->routine->instructions + (hot)->shape->first;                                   \
         instruction <= (hot)->routine->instructions + (hot)->shape->last; instruction++)          \
        if (instruction->loop == (hot)->shape - (hot)->routine->loops)
