/* Follows pointers through a large table, or with an argument only divides. */
#include <stdlib.h>

#include "spend.h"

#define SLOTS (1U << 22)

static unsigned next[SLOTS];

int main(int argc, char **argv)
{
    (void)argv;
    unsigned at = 0;
    double value = 1;
    for (unsigned i = 0; i < SLOTS; i++)
        next[i] = (i * 1664525 + 1013904223) % SLOTS;
    while (thread_seconds() < 0.6) {
        for (int i = 0; argc == 1 && i < 100000; i++)
            at = next[at];
        for (int i = 0; argc > 1 && i < 100000; i++)
            value = 1 / (value + i);
    }
    return at == SLOTS && value < 0;
}
