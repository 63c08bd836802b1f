/* Prints "ready", and works for the given CPU seconds or until it is killed. */
#include <stdio.h>
#include <stdlib.h>

#include "spend.h"

static volatile double sink;

WHOLE static void keep_busy(double seconds)
{
    SPEND(seconds, 100000)
    {
        sink = sink * 0.5 + 1; // @busy
    }
}

int main(int argc, char **argv)
{
    puts("ready");
    fflush(stdout);
    keep_busy(argc > 1 ? strtod(argv[1], NULL) : 600);
    return 0;
}
