/* How Numba's and BLAS's pools of threads spent their time. Times are seconds. */
#pragma once

#include "report/analysis/query.h"

struct pool_time {
    double seconds;
    struct place place; /* the line with the most; the project's if any is */
    bool is_projects;
};

/* Numba's pool, in the process that spent most time on it. */
struct numba_pool {
    size_t workers;          /* threads that ran a loop's body */
    struct pool_time body;   /* on all of them */
    double busiest;          /* the most of that on one */
    struct pool_time launch; /* handing loops out and waking the pool, without spinning */
    double inside;           /* that the launching thread spent in loops, running or asleep */
    double starved;          /* that TBB's workers waited for a CPU, while others took their work */
    struct pool_time serial; /* the launching thread's work outside them */
};

/* The seconds in which the program had many more threads ready than CPUs to run them. */
struct crowding {
    double threads, cpus;  /* on average */
    struct pool_time time; /* the CPU time of pools' threads, in those seconds */
    double idle;           /* the part of it in which they had no work */
    size_t processes, numba_threads, blas_threads; /* the last two of one process, at most */
    bool is_nested;                                /* BLAS is called in a parallel loop */
    const char *blas_setting;                      /* the variable that limits its threads */
};

struct pools {
    struct numba_pool numba;
    struct crowding crowding;
    double cpus; /* that the program may use */
};

/* `quota` is in CPUs, or 0 if none held the program back. */
struct pools pools_measure(const struct profile *profile, const struct query *query, double quota);
