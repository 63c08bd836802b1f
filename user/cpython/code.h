/* The code object of a frame that was sampled a moment ago, and may be gone by now. */
#pragma once

#include "cpython/line_table.h"
#include "cpython/walk.h"

struct cpython_code {
    char *name; /* module.qualname */
    char *file;
    uint32_t first_line;
    struct line_run *lines;
    bool is_scaffolding; /* the interpreter's own, which tracebacks leave out */
};

/* `frame` is the frame's words. False unless a description among the sample's `words` is of it. */
bool cpython_code_from_sample(const struct cpython_interpreter *interpreter,
                              const uint64_t frame[CPYTHON_FRAME_WORDS], const uint64_t *words,
                              size_t word_count, struct cpython_code *code);

/* Reads it from the process. False unless the object still has the fingerprint in them. */
bool cpython_code_read(const struct cpython_interpreter *interpreter,
                       const uint64_t frame[CPYTHON_FRAME_WORDS], struct cpython_code *code);

void cpython_code_clear(struct cpython_code *code);
