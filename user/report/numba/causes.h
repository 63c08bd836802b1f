/* Why a hot loop is slow: what compiling it again showed, and what its own samples do. */
#pragma once

#include "report/numba/hot_loops.h"

/* The words may be a target's. */
struct cause {
    const char *code; /* a finding's; NULL if it only explains */
    struct place place;
    char *words;               /* a sentence */
    const char *cure, *remedy; /* a few words, and sentences; each may be "" */
    bool is_proved;
    uint64_t samples;  /* that it accounts for */
    uint64_t at_stake; /* the most that its cure could save */
};

/* An stb_ds array, for causes_free(). It is empty if nothing is wrong. */
struct cause *causes_of(const struct hot_loops *loops, const struct hot_loop *loop);
void causes_free(struct cause *causes);

/* Whether compiling it again could tell more than the samples do. */
bool causes_need_compiler(const struct hot_loops *loops, const struct hot_loop *loop);

/* Whether the loads and stores on that line of it are known to go through memory in order. */
bool causes_rule_out_misses(const struct hot_loops *loops, const struct hot_loop *loop,
                            uint32_t line);

/* Such as "scalar" or "8 × float32", for the caller to free. */
char *causes_describe_width(const struct hot_loop *loop);
