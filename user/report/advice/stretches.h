/* What each thread did in each interval, and for how long none ran or was ready. In seconds. */
#pragma once

#include "report/analysis/tally.h"

/* What blocked time was spent on. */
enum hold {
    HOLD_STOPPED,
    HOLD_PAGE_IN, /* the disk, in a page fault */
    HOLD_DISK,
    HOLD_NETWORK,
    HOLD_SLEEP,
    HOLD_LOCK,
    HOLD_UNCLEAR,
    HOLD_IDLE,
    HOLD_COUNT,
};

/* One sample of a wait for anything but a CPU or the GIL. */
struct blocked_wait {
    uint32_t interval, thread;
    struct place place; /* the function is 0 unless the project pays */
    enum wait_role role;
    enum hold hold; /* if its role is WAIT_HOLDS */
    bool in_package;
    bool is_endless;   /* on a lock, with no timeout */
    bool is_exclusive; /* on a lock that another thread of the process must have taken */
    bool is_old;       /* it began in an earlier interval */
    bool is_kept;      /* by --category */
    double seconds;
};

/* One sample of running, or of being ready to. */
struct cpu_use {
    uint32_t interval, thread;
    double ran, ready;
};

struct stretch {
    double seconds, blocked;
    const struct blocked_wait *waits; /* by thread */
    const struct cpu_use *uses;
    size_t wait_count, use_count;
};

/*
 * One for each interval that the query keeps, in order of time, as an stb_ds array for the caller
 * to free. They point into the other two arrays, which this sorts.
 */
struct stretch *stretches_make(const struct profile *profile, const struct query *query,
                               struct blocked_wait *waits, struct cpu_use *uses);
