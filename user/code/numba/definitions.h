/* Numbers the definitions of each function, so that one that was redefined stays apart. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "code/numba/names.h"

struct definitions;

/* One sighting of a function. */
struct definition {
    const struct numba_name *name;
    int pid;
    const char *path; /* NULL without line tables */
    uint32_t source, first_line;
    bool has_text;
};

struct definitions *definitions_new(void);
void definitions_free(struct definitions *definitions);

/*
 * 0 for the first definition met with that name, signature and path, 1 for the next, and so on.
 * The same lines of the same text are one definition, however often and wherever it was compiled.
 * With no `definitions`, none is told from another.
 */
uint32_t definitions_number(struct definitions *definitions, const struct definition *seen);

/*
 * The same for code that is known by its contents: 0 for the first `digest` met under that key.
 * `detail` tells more, where it is known, and 0 is like any.
 */
uint32_t definitions_number_code(struct definitions *definitions, const char *key, uint64_t digest,
                                 uint64_t detail);
