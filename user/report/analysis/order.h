/* Sorting for the lists in a tally. */
#pragma once

#include <stdint.h>

#include "base/containers.h"

/* Orders two numbers, the greater first. */
static inline int descending(uint64_t a, uint64_t b)
{
    return (a < b) - (a > b);
}

/* Sorts an stb_ds array, which may be empty. */
#define SORT(array, compare)                                                                       \
    ((array) ? qsort(array, arrlenu(array), sizeof(*(array)), compare) : (void)0)
