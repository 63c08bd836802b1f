/* Sorting, and the orders that several modules sort by. */
#pragma once

#include <stdint.h>

#include "base/containers.h"

/* Orders two numbers, the greater first. */
static inline int descending(uint64_t a, uint64_t b)
{
    return (a < b) - (a > b);
}

/* For items that are, or start with, a uint64_t: the least first. */
static inline int by_first_number(const void *left, const void *right)
{
    return descending(*(const uint64_t *)right, *(const uint64_t *)left);
}

/* Sorts an stb_ds array, which may be empty. */
#define SORT(array, compare)                                                                       \
    ((array) ? qsort(array, arrlenu(array), sizeof(*(array)), compare) : (void)0)
