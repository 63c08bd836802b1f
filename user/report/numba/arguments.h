/* The arguments that make a call from Python into Numba slow. */
#pragma once

#include "report/analysis/query.h"

enum slow_argument {
    ARGUMENT_PLAIN,
    ARGUMENT_OMITTED,
    ARGUMENT_FUNCTION,
    ARGUMENT_LIST, /* or a set */
};

/* A line of the project's that passes one. */
struct slow_call {
    struct place place;
    enum slow_argument argument; /* the dearest kind that the callee's signature has */
    uint64_t dispatch, body;     /* CPU samples */
};

/* An stb_ds array. */
struct slow_call *arguments_find_slow(const struct profile *profile, const struct query *query);
