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

/* Each bit of `path` chooses a call, so that hardly any two stacks are the same. */
WHOLE static void wander(unsigned path, int depth) // NOLINT(misc-no-recursion)
{
    if (!depth) {
        for (int i = 0; i < 3000; i++)
            sink = sink * 0.5 + 1;
    } else if (path & 1) {
        wander(path >> 1, depth - 1);
        sink++;
    } else {
        wander(path >> 1, depth - 1);
        sink--;
    }
}

int main(int argc, char **argv)
{
    const char *trouble = argc > 1 ? argv[1] : "";
    puts("ready");
    fflush(stdout);
    if (strcmp(trouble, "deep") == 0) {
        descend(2000);
    } else if (strcmp(trouble, "distinct") == 0) {
        getchar();
        for (unsigned path = 1; thread_seconds() < 1.5; path = path * 1664525 + 1013904223)
            wander(path >> 8, 200);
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
