/*
 * Three lines that take a set CPU time each. The second takes longer by the argument's seconds.
 *
 * The CPU clock also counts interrupts and stalls of the machine, which belong to no line. The
 * lines take short turns, so that a burst of either is not all at one line's cost. The clock is
 * seldom read, as nothing paces the line that reads it.
 */
#include <math.h>
#include <stdlib.h>

#include "spend.h"

enum {
    TURNS = 25,
    BATCH = 10000,
};

static volatile double angle = 1e22, sink;

WHOLE static void stages(double extra)
{
    SPEND(0.7 / TURNS, BATCH)
    {
        sink = sin(angle); // @first
    }
    SPEND((0.4 + extra) / TURNS, BATCH)
    {
        sink = cos(angle); // @second
    }
    SPEND(0.4 / TURNS, BATCH)
    {
        sink = tan(angle); // @third
    }
}

int main(int argc, char **argv)
{
    for (int turn = 0; turn < TURNS; turn++)
        stages(argc > 1 ? strtod(argv[1], NULL) : 0);
    return 0;
}
