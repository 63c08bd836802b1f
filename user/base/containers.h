/*
 * Growing arrays (arrput, arrlen, arrfree) and hash maps (hmput, hmget, shput), from stb_ds.
 * A look-up writes to the map's header, so even readers must not share a map between threads.
 * A struct used as a key must have no padding.
 */
#pragma once

#include <stdlib.h>

#include "base/alloc.h"

#define STBDS_REALLOC(context, memory, size) xrealloc(memory, size)
#define STBDS_FREE(context, memory) free(memory)
#include <stb/stb_ds.h>

#define COUNT_OF(fixed_array) (sizeof(fixed_array) / sizeof((fixed_array)[0]))

/* Visit a pointer to each element, or to each {key, value} entry. The body must not add any. */
#define array_each(item, array)                                                                    \
    for (typeof (&*(array))(item) = (array); (item) && (item) < (array) + arrlen(array); (item)++)
#define map_each(entry, map)                                                                       \
    for (typeof (&*(map))(entry) = (map); (entry) && (entry) < (map) + hmlen(map); (entry)++)
