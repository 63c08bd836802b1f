/* Does one awkward thing, chosen by its argument, and prints "done" if nothing disturbed it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "spend.h"

static volatile double sink;

WHOLE static void work(double seconds)
{
    for (double end = thread_seconds() + seconds; thread_seconds() < end;) {
        for (int i = 0; i < 10000; i++)
            sink = sink * 0.5 + 1; // @work
    }
}

WHOLE static void descend(int depth) // NOLINT(misc-no-recursion)
{
    if (depth)
        descend(depth - 1);
    else
        work(0.5);
    sink++;
}

/* NOLINTBEGIN(misc-no-recursion) */
WHOLE static void wander(unsigned path, int depth);

WHOLE static void turn_left(unsigned path, int depth)
{
    wander(path, depth);
    sink++;
}

WHOLE static void turn_right(unsigned path, int depth)
{
    wander(path, depth);
    sink--;
}

/* Each bit of `path` chooses a call, so that hardly any two stacks are the same. */
WHOLE static void wander(unsigned path, int depth)
{
    if (depth)
        (path & 1 ? turn_left : turn_right)(path >> 1, depth - 1);
    for (int i = 0; !depth && i < 3000; i++)
        sink = sink * 0.5 + 1;
}
/* NOLINTEND(misc-no-recursion) */

static void wander_until(double seconds)
{
    for (unsigned path = 1; thread_seconds() < seconds; path = path * 1664525 + 1013904223)
        wander(path >> 8, 100);
}

int main(int argc, char **argv)
{
    const char *trouble = argc > 1 ? argv[1] : "";
    if (strcmp(trouble, "distinct") == 0)
        wander_until(0.3); /* long enough for its unwind rules to be learnt */
    puts("ready");
    fflush(stdout);
    if (strcmp(trouble, "deep") == 0) {
        descend(2000);
    } else if (strcmp(trouble, "distinct") == 0) {
        getchar();
        wander_until(1.5);
    } else if (strcmp(trouble, "exec") == 0) {
        work(0.3);
        execv(argv[2], argv + 2);
    } else {
        work(0.2);
        getchar();
        work(0.2);
    }
    puts("done");
    return 7;
}
