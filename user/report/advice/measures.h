/* The figures that the verdict and the findings rest on. Times are seconds. */
#pragma once

#include "report/advice/blocking.h"
#include "report/advice/deadlock.h"
#include "report/advice/evidence.h"
#include "report/analysis/usage.h"
#include "report/numba/hot_loops.h"

struct measures {
    const struct tally *tally;
    struct evidence *evidence;
    struct usage_tally *usage;
    struct hot_loops *loops;

    double wall; /* of the recording, or less if the chosen threads did not last that long */
    double cpu;
    double ready; /* threads that had work, waiting for a CPU */
    double cpus;
    struct blocking blocked; /* the wall time in which no thread wanted a CPU */
    struct deadlock deadlock;
    /* The wall time, less what other programs took by holding the CPUs. Gains are against this. */
    double own_wall;

    /* User time in the machine code that the recording holds: on loads and stores, and on the rest.
     */
    double on_memory, on_arithmetic;
    struct sighting memory; /* in the function with the most */
    double around_memory;   /* all the user time of that function's machine code */
};

void measures_take(struct measures *measures, const struct tally *tally, const struct query *query);
void measures_clear(struct measures *measures);
