/* Numba's mangled symbols as people know them. */
#pragma once

#include <stdbool.h>

#include "profile/types.h"

/* A function that numba.pycc links into each binary that it makes. */
#define NUMBA_PYCC_MARK "Numba_make_generator"

/* What Numba compiles a whole-array expression to. The line that called it pays. */
#define ARRAY_EXPRESSION "<array expression>"

struct numba_name {
    char *name;      /* "halftone.dither"; a wrapper's name says that it is one */
    char *signature; /* "uint8[:, ::1], float64", or NULL */
    enum function_role role;
    bool user;        /* false for Numba's own helpers, runtime and wrappers */
    uint32_t counter; /* tells one compile in a process from another; 0 if unknown */
};

/*
 * Names a symbol of a JIT's object or of pycc's binary. `debug_name` is the function's DWARF name,
 * or NULL: line tables made by jitline call Numba's helpers what the user called them ("np.round").
 * Returns false if the symbol is not Numba's.
 */
bool numba_name_parse(const char *symbol, const char *debug_name, struct numba_name *name);

/* Names a perf map's entry, if it is a mangled Numba symbol or what numba_name_format() gives. */
bool numba_name_parse_perf_map(const char *entry, struct numba_name *name);

/* Whether it is the user's, or was made by Numba to call what LLVM may have inlined into it. */
bool numba_name_may_hold_user_code(const struct numba_name *name);

/* "halftone.dither(uint8[:, ::1])", for the caller to free. */
char *numba_name_format(const struct numba_name *name);

void numba_name_clear(struct numba_name *name);
