/* The kernel's walk of Python frames, built to read through a memory_reader. */
#pragma once

#include "cpython/versions.h"
#include "symbols/target.h"

static inline bool cpython_read_through(uint64_t reader, uint64_t address, void *buffer,
                                        size_t size)
{
    const struct memory_reader *memory = (const struct memory_reader *)(uintptr_t)reader;
    return memory->read(memory->context, address, buffer, size);
}

#define CPYTHON_READ(walk, address, buffer, size)                                                  \
    cpython_read_through((walk)->reader, address, buffer, size)
#define CPYTHON_BOUNDED(value, limit) ((value) % (limit))
#define CPYTHON_SHARED static inline
#include "cpython_walk.h"

/* The interpreter of a live process. */
struct cpython_interpreter {
    const struct cpython_version *version;
    uint64_t runtime;
    struct memory_reader memory;
};

/* `interpreter` must outlive the walk. */
static inline struct cpython_walk cpython_walk_of(const struct cpython_interpreter *interpreter)
{
    return (struct cpython_walk){
        .process = {.runtime = interpreter->runtime, .layout = interpreter->version->layout},
        .reader = (uintptr_t)&interpreter->memory,
    };
}
