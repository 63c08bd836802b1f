/*
 * What bounds a program, and what to change, in words. docs/reference/verdict.md gives the
 * thresholds. The sentences may hold a target's bytes, such as a file's name.
 */
#pragma once

#include "report/advice/findings.h"
#include "report/analysis/tally.h"

struct verdict {
    const char *bound;        /* as JSON spells it; NULL if the evidence shows none */
    bool likely;              /* inferred from where samples fell, not counted */
    double cores;             /* CPU time over wall time */
    char *message;            /* a sentence or two; never NULL, but may be empty */
    struct finding *findings; /* an stb_ds array, the greatest gain first */
};

/* `query` is the one that the tally was built with. */
struct verdict *verdict_build(const struct tally *tally, const struct query *query);

/* Accepts NULL. */
void verdict_free(struct verdict *verdict);
