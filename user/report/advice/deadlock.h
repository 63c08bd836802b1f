/* Finds threads that wait for locks which no thread is left to release. */
#pragma once

#include "report/advice/stretches.h"

struct deadlock {
    size_t threads; /* 0 if there is none */
    double seconds; /* for which it has lasted, at the end of the report */
    /* One for each line of the project's among them, in order; an stb_ds array for the caller. */
    struct blocked_wait *waits;
};

struct deadlock deadlock_find(const struct profile *profile, const struct stretch *stretches);
