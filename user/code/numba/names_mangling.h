/*
 * Numba's dialect of Itanium mangling (numba/core/itanium_mangler.py), which C++ demanglers
 * misread.
 *
 *   _ZN 8__main__ 6dither B2v1 B38c8t… E 5ArrayIhLi2E1C7mutable7alignedE d
 *       └─ dotted name ─┘ count  flags   └───────── argument types ────────┘
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define NUMBA_SYMBOL_LIMIT 65536

struct demangled {
    char *name;      /* "__main__.dither" */
    char *signature; /* "uint8[:, ::1], float64"; NULL if the types cannot be read */
    bool counted;    /* has the compile counter, which no C++ symbol has */
    uint32_t counter;
};

/* On success the caller frees both strings. */
bool numba_demangle(const char *symbol, struct demangled *result);
