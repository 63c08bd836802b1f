/* What an address of one module is: its function, the calls inlined there, and their lines. */
#pragma once

#include "capture/recorder/sources.h"
#include "code/numba/definitions.h"
#include "code/symbols/guarded.h"

#define MAX_INLINED 48

struct frame_namer {
    struct writer *writer;
    struct sources *sources;
    struct module *module;
    struct object *object;                   /* NULL if the module has no ELF that can be read */
    const struct recovered_lines *recovered; /* the lines that `object` lacks */
    struct definitions *definitions;
    struct crash *crash; /* the module's, for naming */
    bool is_sampled;     /* the address is on a stack, so its functions' text is to be kept */
};

/* Fills `frames`, outermost first, and returns how many there are: at least one. */
size_t frames_at(const struct frame_namer *namer, uint64_t address,
                 struct frame_row frames[MAX_INLINED]);

/* The addresses in [start, end) at which the frames may change, ascending. Free with arrfree(). */
uint64_t *frames_boundaries(const struct frame_namer *namer, uint64_t start, uint64_t end);

/* The start of the function at `address`, if it is the user's native code or Numba's wrapper. */
uint64_t frames_counted_entry(const struct frame_namer *namer, uint64_t address);
