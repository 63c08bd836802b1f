/* Enough of Python's and C's syntax to say where a function ends and which lines could have code.
 */
#pragma once

#include "source/lines.h"

enum line_class {
    LINE_FILLER,    /* blank, a comment or a docstring */
    LINE_STRUCTURE, /* a def, decorator, brace or the like, which never has code of its own */
    LINE_STATEMENT,
};

/*
 * The class of each line of the function that starts at `first`, as an stb_ds array. It has only
 * that line if the end cannot be told, or if no function starts there.
 */
uint8_t *outline_function(const struct source_lines *lines, bool is_python, uint32_t first);

/* Whether native code from this file was written in Python's syntax, rather than in C's. */
bool outline_is_cython(const char *path);
