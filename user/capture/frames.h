/* What an address of one module is: its function, the calls inlined there, and their lines. */
#pragma once

#include "capture/sources.h"
#include "numba/definitions.h"
#include "symbols/guarded.h"

#define MAX_INLINED 48

struct frame_namer {
    struct writer *writer;
    struct sources *sources;
    const struct module *module;
    struct object *object; /* NULL if the module has no ELF that can be read */
    struct definitions *definitions;
    struct crash *crash; /* the module's, for naming */
};

/* Fills `frames`, outermost first, and returns how many there are: at least one. */
size_t frames_at(const struct frame_namer *namer, uint64_t address,
                 struct frame_row frames[MAX_INLINED]);
