/* What bounds a program. docs/reference/verdict.md gives the thresholds. */
#pragma once

#include "report/advice/measures.h"

enum bound {
    BOUND_UNKNOWN,
    BOUND_QUOTA,
    BOUND_GIL,

    BOUND_STOPPED,
    BOUND_IDLE,
    BOUND_SWAPPING,
    BOUND_DISK,
    BOUND_NETWORK,
    BOUND_SLEEP,
    BOUND_LOCK,
    BOUND_WAITING, /* for something else, or for we know not what */

    BOUND_COMPILING,
    BOUND_LOADING,
    BOUND_IMPORTS,
    BOUND_START_UP,
    BOUND_PAGE_FAULTS,
    BOUND_SYSTEM_CALLS,
    BOUND_INTERPRETER,
    BOUND_MEMORY,
    BOUND_ARITHMETIC,
    BOUND_CPU, /* by nothing in particular */
    BOUND_COUNT,
};

/* Fewer CPU samples than this are no evidence of how CPU time divides. */
enum {
    LEAST_EVIDENCE_SAMPLES = 50
};

/* Nor is less time than this, blocked, evidence of a wait. */
#define LEAST_BLOCKED_S 0.05

enum bound bound_find(const struct measures *measures);

/* The CPUs that a quota allows, which is what the program used while it was held back. */
double bound_quota(const struct measures *measures);

/* Whether it rests on where the samples fell alone, with no hardware counter that agrees. */
bool bound_is_likely(enum bound bound, const struct measures *measures);

/* As JSON spells it; NULL for BOUND_UNKNOWN. */
const char *bound_name(enum bound bound);

/* A sentence, for the caller to free. */
char *bound_describe(enum bound bound, const struct measures *measures);
