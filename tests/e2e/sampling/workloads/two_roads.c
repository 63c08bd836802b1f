/* Reaches the same frames, at the same places on the stack, from two callers by turns. */
#include "spend.h"

#define DEPTH 30
#define TURNS 150

static volatile double sink;

#define DESTINATION(name, factor)                                                                  \
    WHOLE static void name(void)                                                                   \
    {                                                                                              \
        for (double end = thread_seconds() + 0.0023; thread_seconds() < end;)                      \
            for (int i = 0; i < 10000; i++)                                                        \
                sink = sink * (factor) + 1;                                                        \
    }

DESTINATION(left_end, 0.5)
DESTINATION(right_end, 0.25)

WHOLE static void road(int depth, void (*end)(void)) // NOLINT(misc-no-recursion)
{
    if (depth)
        road(depth - 1, end);
    else
        end();
    sink++;
}

WHOLE static void go_left(void)
{
    road(DEPTH, left_end);
    sink++;
}

WHOLE static void go_right(void)
{
    road(DEPTH, right_end);
    sink--;
}

int main(void)
{
    for (int turn = 0; turn < TURNS; turn++) {
        go_left();
        go_right();
    }
    return 0;
}
