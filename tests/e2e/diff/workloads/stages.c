/* Three lines that take a set CPU time each. The second takes longer by the argument's seconds. */
#include <math.h>
#include <stdlib.h>

#include "spend.h"

static volatile double angle = 1e22, sink;

WHOLE static void stages(double extra)
{
    SPEND(0.7, 2000)
    {
        sink = sin(angle); // @first
    }
    SPEND(0.4 + extra, 2000)
    {
        sink = cos(angle); // @second
    }
    SPEND(0.4, 2000)
    {
        sink = tan(angle); // @third
    }
}

int main(int argc, char **argv)
{
    stages(argc > 1 ? strtod(argv[1], NULL) : 0);
    return 0;
}
