/*
 * Calls a function that spins for the argument's microseconds. For each number of seconds on stdin,
 * it does so for that long, and prints the part of the time that went in interrupts and traps.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define SHORTEST_GAP_S 1e-6
#define LONGEST_GAP_S 100e-6 /* a longer one is a switch to another thread */

static double last, lost;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

/* `last` outlives the call, so a trap at the next one's start is a gap too. */
__attribute__((noinline)) void step(double seconds);
void step(double seconds)
{
    for (double end = last + seconds; last < end;) {
        double gap = now() - last;
        lost += gap > SHORTEST_GAP_S && gap < LONGEST_GAP_S ? gap : 0;
        last += gap;
    }
}

int main(int argc, char **argv)
{
    double each_s = argc > 1 ? strtod(argv[1], NULL) / 1e6 : 1e-3;
    setlinebuf(stdout);
    puts("ready");
    for (char line[64]; fgets(line, sizeof(line), stdin);) {
        double start = last = now(), end = start + strtod(line, NULL);
        for (lost = 0; last < end;)
            step(each_s);
        printf("%.9f\n", lost / (last - start));
    }
    return 0;
}
