/* For each number of seconds on stdin, spins so long under 32 frames and prints its figures. */
#include <stdio.h>
#include <stdlib.h>

#include "spin.h"

enum {
    DEPTH = 32
};

static void serve(void);

/* Each is a function of its own, so that each frame needs its own unwind rule. */
#define LINK(name, callee)                                                                         \
    __attribute__((noinline)) static void name(void)                                               \
    {                                                                                              \
        callee();                                                                                  \
    }
#define FIVE_LINKS(name, callee)                                                                   \
    LINK(name##_4, callee)                                                                         \
    LINK(name##_3, name##_4)                                                                       \
    LINK(name##_2, name##_3)                                                                       \
    LINK(name##_1, name##_2)                                                                       \
    LINK(name, name##_1)

LINK(sixth, serve)
FIVE_LINKS(fifth, sixth)
FIVE_LINKS(fourth, fifth)
FIVE_LINKS(third, fourth)
FIVE_LINKS(second, third)
FIVE_LINKS(first, second)

__attribute__((noinline)) static void serve(void)
{
    if (native_depth() != DEPTH) {
        fprintf(stderr, "the stack has %d frames, not %d\n", native_depth(), DEPTH);
        exit(1);
    }
    puts("ready");
    for (char line[64]; fgets(line, sizeof(line), stdin);)
        spin(strtod(line, NULL));
}

int main(void)
{
    setlinebuf(stdout);
    first();
    return 0;
}
