/* The kernel's walk of Python frames, built to read through a memory_reader. */
#pragma once

#include "code/cpython/versions.h"
#include "code/symbols/access.h"

#define CPYTHON_READ(walk, address, buffer, size)                                                  \
    (walk)->reader->read((walk)->reader->context, address, buffer, size)
#define CPYTHON_READ_FRAME(walk, frame)                                                            \
    cpython_read_block(walk, frame, &(walk)->frame_block, (walk)->process.layout.frame_bytes)
#define CPYTHON_STACK_WORD cpython_word
#define CPYTHON_RECALL(walk, header, is_numbered) (&(__u64){0})
#define CPYTHON_READER const struct memory_reader *
#define CPYTHON_BOUNDED(value, limit) ((value) % (limit))
#define CPYTHON_ALIGNMENT 1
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
        .reader = &interpreter->memory,
    };
}
