/*
 * What each owner in one process holds, and what it held when the process was at its highest. Time
 * goes by in steps, and each step has its own peak.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A zeroed struct holds nothing. */
struct account {
    int64_t bytes;       /* resident */
    int64_t allocated;   /* the sizes of its large allocations, whether resident or not */
    int64_t overwritten; /* of `bytes`, those that no longer hold what it wrote */
    int64_t released;    /* so far */

    int64_t at_peak; /* valid if `peak_number` is the balance's; else it has not changed since */
    uint64_t peak_number;
    bool has_changed; /* in this step */
};

/* A zeroed struct is empty. */
struct balance {
    struct account **changed; /* an stb_ds array */
    int64_t total;            /* of all accounts */
    int64_t overcount;        /* by which that is more than the kernel counts */
    int64_t peak, peak_overcount;
    uint64_t peak_ns, peak_number;
};

/* What the kernel counts. */
static inline int64_t balance_level(const struct balance *balance)
{
    return balance->total > balance->overcount ? balance->total - balance->overcount : 0;
}

void balance_add(struct balance *balance, struct account *account, int64_t bytes);

/* After balance_add() has taken back bytes that were never resident: takes them from the peak too.
 */
void balance_retract_peak(struct balance *balance, struct account *account, int64_t bytes);

/* Makes this moment the step's peak if it is the highest so far. It takes constant time. */
void balance_look(struct balance *balance, uint64_t time_ns);

int64_t balance_at_peak(const struct balance *balance, const struct account *account);

void balance_start_step(struct balance *balance, uint64_t time_ns);
