/* What a runtime's function, known by its name, says of the work on a stack. */
#pragma once

#include "profile/types.h"

enum sign {
    SIGN_CACHE_LOAD = 1 << 0,
    SIGN_ALLOCATOR = 1 << 1,    /* allocating or freeing */
    SIGN_NUMPY_SET_UP = 1 << 2, /* its cost does not grow with the array */
    SIGN_NUMPY_CALL = 1 << 3,   /* likewise, but for what it calls */
    SIGN_MATHS_LIBRARY = 1 << 4,
    SIGN_POOL = 1 << 5, /* one of Numba's threading layers */
    SIGN_ALLOCATES = 1 << 6,
};

/* A bit for each sign. */
uint8_t signs_of(const struct function_row *function);
