/* What the stacks show of known kinds of waste, and where. Times are seconds. */
#pragma once

#include "report/analysis/tally.h"

enum clue {
    CLUE_COMPILE,
    CLUE_CACHE_LOAD,
    CLUE_IMPORT,
    CLUE_DISPATCH,
    CLUE_INTERPRETER, /* CPython and dispatch, once imports are done */
    CLUE_BODY,        /* Numba code, on the Python line that called it */
    CLUE_PYTHON,      /* the interpreter, running the user's own code */
    CLUE_ALLOCATION,  /* with freeing */
    CLUE_NEW_MEMORY,  /* without */
    CLUE_NUMPY_SET_UP,
    CLUE_MATHS_LIBRARY,
    CLUE_PAGE_FAULT,
    CLUE_SYSTEM_CALL,
    CLUE_PARALLEL,  /* the body of one of Numba's parallel loops */
    CLUE_POOL_IDLE, /* its workers, spinning or asleep */
    CLUE_PAGE_IN,   /* waiting for the disk in a page fault */
    CLUE_WAIT,      /* plus a wait_cause; without the above, or the waits of idle threads */
    CLUE_COUNT = CLUE_WAIT + WAIT_CAUSE_COUNT,
};

struct place {
    uint32_t function, source, line; /* the function is 0 if no code of the user's pays */
};

enum extent {
    EXTENT_LINE,
    EXTENT_FUNCTION,
    EXTENT_PROGRAM,
};

struct sighting {
    struct place place; /* the line with the most of it */
    double seconds;
    double on_one_thread; /* the most that any thread had */
    uint32_t thread;      /* which that is */
};

struct evidence *evidence_gather(const struct tally *tally, const struct query *query);
void evidence_free(struct evidence *evidence);

double evidence_total(const struct evidence *evidence, enum clue clue);

/* The time in one of the profile's intervals that threads ran, or were ready to. */
double evidence_cpu_wanted(const struct evidence *evidence, uint32_t interval);

/* On the line, in its function, or in all. */
double evidence_within(const struct evidence *evidence, enum clue clue, enum extent extent,
                       struct place place);

/* The line or function of the user's with the most of a clue, or the whole program's. */
struct sighting evidence_strongest(const struct evidence *evidence, enum clue clue,
                                   enum extent extent);

/* Numba's thread pool in one process. */
struct pool {
    size_t threads;
    double work, idle;
} evidence_pool(const struct evidence *evidence, uint32_t process);
