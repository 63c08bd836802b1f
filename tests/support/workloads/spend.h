/* Loops that last a set CPU time, however loaded the machine is. */
#pragma once

#include <time.h>

/* Keeps a function in one piece under its own name. */
#ifdef __clang__
#define WHOLE __attribute__((noinline))
#else
#define WHOLE __attribute__((noipa))
#endif

static inline double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* Repeats the statement that follows, and reads the clock once in `batch` repeats. */
#define SPEND(seconds, batch)                                                                      \
    for (double end = thread_seconds() + (seconds); thread_seconds() < end;)                       \
        for (int repeat = 0; repeat < (batch); repeat++)
