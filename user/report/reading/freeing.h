/*
 * Numba frees an array on the line of its last use, which is not the line to change. Where a
 * function allocates on one line only, this leads the freeing back to that line.
 */
#pragma once

#include "report/reading/categories.h"

/*
 * By frame: for a line that is seen to free arrays, a frame of the line that made them, or the
 * frame itself if there are several such lines; 0 for all others. The caller frees it.
 */
uint32_t *freeing_find_origins(const struct profile *profile, const uint32_t *marks);

/* Whether a function with these marks, called straight from Numba code, may be freeing an array. */
static inline bool marks_may_free(uint32_t marks)
{
    return (marks & (SIGN_RELEASES | SIGN_ALLOCATOR)) && !(marks & SIGN_ALLOCATES);
}
