/* The leaves of the benchmark's stacks. Python loads them too, from a shared library. */
#pragma once

/* A gap is a time in which the spinning thread did not run its own code. */
struct gaps {
    double stolen;      /* the part of the time in gaps of any length */
    double interrupted; /* the part of the time on a CPU in short gaps, in the median window */
};

/* Reads the time stamp counter again and again for that long, and adds up the gaps. */
void spin(double seconds, struct gaps *gaps);

/* About a millisecond of arithmetic. */
void compute(void);

/* The native frames on the stack, with this one. */
int native_depth(void);
