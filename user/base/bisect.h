/* Binary search. */
#pragma once

#include <stddef.h>

/*
 * The first `index` below `count` for which `is_before` is false, or else `count`. So it is also
 * the number for which that is true, all of which must come first:
 *
 *     size_t started = bisect(i, count, symbols[i].start <= address);
 *
 * Data that is out of order gives a wrong answer, but never an index out of bounds.
 */
#define bisect(index, count, is_before)                                                            \
    ({                                                                                             \
        size_t bisect_low = 0, bisect_high = (count);                                              \
        while (bisect_low < bisect_high) {                                                         \
            size_t index = bisect_low + (bisect_high - bisect_low) / 2;                            \
            if (is_before)                                                                         \
                bisect_low = (index) + 1;                                                          \
            else                                                                                   \
                bisect_high = (index);                                                             \
        }                                                                                          \
        bisect_low;                                                                                \
    })
