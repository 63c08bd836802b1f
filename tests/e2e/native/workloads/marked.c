/* Like busy.c, and carries the marks that failing_parsers.c looks for. */
#include <stdio.h>

#include "spend.h"

#ifndef MARK
#define MARK ""
#endif
#ifndef CONSTANT
#define CONSTANT 1
#endif

static const char *volatile mark = MARK;
static volatile unsigned long sink;

WHOLE static void marked_work(void)
{
    SPEND(600, 100000)
    {
        sink = sink * 3 + CONSTANT;
    }
}

int main(void)
{
    puts("ready");
    fflush(stdout);
    marked_work();
    return !mark;
}
