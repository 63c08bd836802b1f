/*
 * native SECONDS MICROSECONDS: calls `step` for that much CPU time, each call taking about that
 * long, and prints its own count and clock as JSON.
 */
#include <stdio.h>
#include <stdlib.h>

#include "spend.h"

static volatile double sink = 0.3;

#ifdef TIGHT
static volatile long counter;

/* Its loop shares a cache line with its start, and runs as fast as it can be decoded. */
__attribute__((aligned(64))) WHOLE static void step(long rounds)
{
    for (long i = 0; i < 6 * rounds; i++)
        counter = counter + i;
}
#else
WHOLE static void step(long rounds)
{
    double x = sink;
    for (long i = 0; i < rounds; i++)
        x = 3.9 * x * (1 - x);
    sink = x;
}
#endif

static double wall_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

WHOLE static void trial(double *microseconds_a_round)
{
    double start = thread_seconds(), x = sink;
    for (long i = 0; i < 1000000; i++)
        x = 3.9 * x * (1 - x);
    sink = x;
    *microseconds_a_round = thread_seconds() - start;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    double round_us, each_us = strtod(argv[2], NULL), calls = 0;
    trial(&round_us);
    double began = wall_seconds(), start = thread_seconds();
    SPEND(strtod(argv[1], NULL), 1 + (int)(2000 / each_us))
    {
        step((long)(each_us / round_us));
        calls++;
    }
    printf("{\"step\": {\"calls_per_s\": %g, \"per_call_s\": %g}}\n",
           calls / (wall_seconds() - began), (thread_seconds() - start) / calls);
    return 0;
}
