/* A stack's category and phase, from the marks of its frames. */
#pragma once

#include "report/reading/frames.h"
#include "report/reading/signs.h"

enum category {
    CATEGORY_NUMBA,
    CATEGORY_DISPATCH,
    CATEGORY_COMPILE,
    CATEGORY_INTERPRETER,
    CATEGORY_NATIVE,
    CATEGORY_COUNT,
};

/* As JSON and --category spell them. */
extern const char *const category_names[CATEGORY_COUNT];

/* What a program does only once, however long it works. */
enum phase {
    PHASE_WORK, /* none of these */
    PHASE_STARTING,
    PHASE_IMPORTING,
    PHASE_LOADING, /* Numba's cache */
    PHASE_COMPILING,
    PHASE_EXITING,
    PHASE_COUNT,
};

/* What one pass over a stack needs to know of a function. The low bits are its signs. */
enum {
    FIRST_ROLE_MARK = SIGN_LAST << 1,
    HAS_NUMBA = FIRST_ROLE_MARK << ROLE_NUMBA,
    HAS_DISPATCH = FIRST_ROLE_MARK << ROLE_DISPATCH,
    HAS_COMPILE = FIRST_ROLE_MARK << ROLE_COMPILE,
    HAS_INTERPRETER = FIRST_ROLE_MARK << ROLE_INTERPRETER,
    HAS_NATIVE = FIRST_ROLE_MARK << ROLE_NATIVE,
    HAS_IDLE_WORKER = FIRST_ROLE_MARK << ROLE_IDLE_WORKER,
    HAS_PYTHON = HAS_IDLE_WORKER << 1,
    HAS_INTERPRETER_C = HAS_IDLE_WORKER << 2,
    FIRST_FREE_MARK = HAS_IDLE_WORKER << 3,

    CACHE_SIGNS = SIGN_CACHE_LOOKUP | SIGN_CACHE_HIT | SIGN_CACHE_MISS,

    /* Whether any stack of a process has these matters to its other stacks. */
    PROCESS_MARKS = HAS_NUMBA | HAS_PYTHON | CACHE_SIGNS | SIGN_COMPILER,
};

uint32_t marks_of(const struct function_row *function);

struct marked_stack {
    const struct profile *profile;
    const uint32_t *marks;  /* by frame of the profile */
    const uint32_t *frames; /* root first, with the interpreter's */
    size_t depth;
    uint32_t all, process; /* the marks of its frames together, and PROCESS_MARKS */
};

struct activity {
    enum category category;
    enum phase phase;
    bool idle_worker;
    bool in_bytecode; /* the innermost frame is CPython's evaluation loop */
};

struct activity activity_of(const struct marked_stack *stack);
