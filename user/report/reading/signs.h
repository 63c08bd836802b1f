/* What a runtime's function, known by its name, says of the work on a stack. */
#pragma once

#include "profile/types.h"

enum sign {
    SIGN_CACHE_LOOKUP = 1 << 0, /* mostly Numba setting itself up, for a hit or a miss alike */
    SIGN_ALLOCATOR = 1 << 1,    /* allocating or freeing */
    SIGN_NUMPY_SET_UP = 1 << 2, /* its cost does not grow with the array */
    SIGN_NUMPY_CALL = 1 << 3,   /* likewise, but for what it calls */
    SIGN_MATHS_LIBRARY = 1 << 4,
    SIGN_POOL = 1 << 5, /* one of Numba's threading layers */
    SIGN_ALLOCATES = 1 << 6,
    SIGN_FREES = 1 << 7,
    SIGN_RELEASES = 1 << 8, /* Numba drops a reference, and frees the array if it was the last */
    SIGN_COMPILER = 1 << 9, /* Numba's compiler proper, which a cache hit never enters */
    SIGN_IMPORT = 1 << 10,
    SIGN_STARTS = 1 << 11,
    SIGN_EXITS = 1 << 12,
    SIGN_BYTECODE = 1 << 13, /* CPython's evaluation loop, as against the built-ins that it calls */
    SIGN_SPINS = 1 << 14,    /* where a pool's thread is between two jobs */
    SIGN_GLUE = 1 << 15,     /* only passes a call on, between Python and an extension */
    SIGN_JOB = 1 << 16,      /* a pool of threads runs a job beneath it */
    SIGN_CACHE_HIT = 1 << 17,
    SIGN_CACHE_MISS = 1 << 18,
    SIGN_LAST = SIGN_CACHE_MISS,
};

/* OpenMP's or TBB's library. */
bool object_is_threading_layer(const char *object);

/* A bit for each sign. */
uint32_t signs_of(const struct function_row *function);
