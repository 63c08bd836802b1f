/* The code object of a frame that was sampled a moment ago, and may be gone by now. */
#pragma once

#include "code/cpython/body.h"
#include "code/cpython/line_table.h"

/* What cloudpickle gives as the file of each function that it sends to another process. */
#define PICKLED_FILE "<dynamic-code>"

struct cpython_code {
    char *name; /* module.qualname */
    char *file;
    struct cpython_body body; /* its first part, until cpython_code_complete() */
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

/* Reads the rest of the body, if the object is still there. */
void cpython_code_complete(const struct cpython_interpreter *interpreter,
                           const uint64_t frame[CPYTHON_FRAME_WORDS], struct cpython_code *code);

void cpython_code_clear(struct cpython_code *code);
