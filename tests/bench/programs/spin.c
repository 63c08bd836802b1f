#include "spin.h"

#include <execinfo.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>
#include <x86intrin.h>

/* An interrupt takes microseconds. Shorter gaps come from whatever shares the core. */
#define SHORTEST_GAP_S 1e-6
#define LONGEST_INTERRUPT_S 100e-6
/* A whole number of the kernel's ticks at 100, 250, 300 and 1000 Hz. */
#define WINDOW_S 0.02

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static double ticks_per_second(void)
{
    static double first_time;
    static uint64_t first_tick;
    if (!first_tick) {
        now(); /* The first call may fault. */
        first_time = now();
        first_tick = __rdtsc();
        nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL);
    }
    return (__rdtsc() - first_tick) / (now() - first_time);
}

static int compare(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

void spin(double seconds, struct gaps *gaps)
{
    double rate = ticks_per_second();
    uint64_t shortest = SHORTEST_GAP_S * rate, longest = LONGEST_INTERRUPT_S * rate;
    size_t count = 1 + (size_t)(seconds / WINDOW_S);
    double *windows = calloc(count, sizeof(*windows));
    if (!windows)
        abort();
    uint64_t lost = 0, start = __rdtsc(), last = start;
    for (size_t i = 0; i < count; i++) {
        uint64_t opened = last, end = last + (uint64_t)(WINDOW_S * rate);
        uint64_t interrupted = 0, descheduled = 0;
        while (last < end) {
            uint64_t tick = __rdtsc(), gap = tick - last;
            if (gap > longest)
                descheduled += gap;
            else if (gap > shortest)
                interrupted += gap;
            last = tick;
        }
        lost += interrupted + descheduled;
        windows[i] = interrupted / (1.0 + (last - opened - descheduled));
    }
    qsort(windows, count, sizeof(*windows), compare);
    *gaps = (struct gaps){(double)lost / (last - start), windows[count / 2]};
    free(windows);
}

void compute(void)
{
    static volatile uint64_t sink;
    for (int i = 0; i < 500000; i++)
        sink = sink * 31 + 1;
}

int native_depth(void)
{
    void *frames[512];
    return backtrace(frames, 512);
}
