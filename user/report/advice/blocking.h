/*
 * Which waits held the program up. Every thread is waiting while the program is blocked, so the
 * work is to tell whose wait mattered. docs/reference/verdict.md gives the order.
 */
#pragma once

#include "report/advice/stretches.h"

/* Blocked time that a change to one line of the project could remove. */
struct hold_up {
    struct place place;
    enum hold hold;
    double seconds;
};

struct blocking {
    double total, holds[HOLD_COUNT];
    struct hold_up *holders; /* an stb_ds array, the longest first, for the caller to free */
};

/* `keeps_all` is false under --category, where time that no kept wait explains is left out. */
struct blocking blocking_find(const struct profile *profile, const struct stretch *stretches,
                              bool keeps_all);
