/* What the stacks show of known kinds of waste, and where. Times are seconds. */
#pragma once

#include "report/advice/stretches.h"

enum clue {
    CLUE_COMPILE,
    CLUE_PACKAGE_COMPILE, /* the part of it that a package asked for */
    CLUE_CACHE_MISS,      /* the part that looked in the cache in vain, or filled it */
    CLUE_DISPATCH,
    CLUE_INTERPRETER, /* CPython and dispatch, apart from start-up; only its total is kept */
    CLUE_BODY,        /* Numba code, on the Python line that called it */
    CLUE_PYTHON,      /* the interpreter, running a loop of the user's */
    CLUE_BYTECODE,    /* the part of it that is not in a call of CPython's C code */
    CLUE_BUILT_IN,    /* instead of CLUE_PYTHON, on a line that has next to none of that */
    CLUE_ALLOCATION,  /* with freeing */
    CLUE_NEW_MEMORY,  /* without */
    CLUE_NUMPY_SET_UP,
    CLUE_MATHS_LIBRARY,
    CLUE_PAGE_FAULT,
    CLUE_SYSTEM_CALL,
    CLUE_SWITCHING, /* the system calls with which threads wait, and wake one another */
    CLUE_PARALLEL,  /* the body of one of Numba's parallel loops */
    CLUE_POOL_IDLE, /* its workers, spinning or asleep */
    CLUE_PAGE_IN,   /* waiting for the disk in a page fault */
    CLUE_READY,     /* waiting for a CPU; like the next, without idle workers */
    CLUE_GIL,
    CLUE_COUNT,
};

enum extent {
    EXTENT_LINE,
    EXTENT_FUNCTION,
    EXTENT_PROGRAM,
};

struct sighting {
    struct place place; /* the line with the most of it; none if no code of the project's has any */
    double seconds;
    double on_one_thread; /* the most that any thread had */
    uint32_t thread;      /* which that is */
};

struct evidence *evidence_gather(const struct tally *tally, const struct query *query);
void evidence_free(struct evidence *evidence);

double evidence_total(const struct evidence *evidence, enum clue clue);

/* An stb_ds array. --category does not narrow it. */
const struct stretch *evidence_stretches(const struct evidence *evidence);

/* On the line, in its function, or in all. */
double evidence_within(const struct evidence *evidence, enum clue clue, enum extent extent,
                       struct place place);

/* The line or function of the project's with the most of a clue, or the whole program's. */
struct sighting evidence_strongest(const struct evidence *evidence, enum clue clue,
                                   enum extent extent);

/* Numba's thread pool in one process. */
struct pool {
    size_t threads;
    double work, idle;
} evidence_pool(const struct evidence *evidence, uint32_t process);
