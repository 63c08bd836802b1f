/* How a capture wants its lines recovered. */
#pragma once

#include <stdbool.h>

struct recovery_options {
    bool enabled;  /* if not, there is only a note that says how to get lines */
    bool explains; /* helpers keep their copies, of code with lines too, to answer questions */

    /*
     * For a capture without end: copy and compile what has become hot while sampling goes on, and
     * rest after each job so as to use no more than this share of one CPU. 0 for other captures.
     */
    double cpu_budget;

    /* The capture has one sample of each thread, so all the code in them counts as hot. */
    bool is_snapshot;

    /* The target is our own command, which was started with the hook. */
    bool is_launched;

    /* If above 0, a file that is kept locked while there is code to copy: see sitecustomize.py. */
    int exit_gate;
};
