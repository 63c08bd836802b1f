/* Enough of Python's and C's syntax to say where a function ends and which lines could have code.
 */
#pragma once

#include "report/source_text.h"

enum line_class {
    LINE_FILLER,    /* blank, a comment or a docstring */
    LINE_STRUCTURE, /* a def, decorator, brace or the like, which never has code of its own */
    LINE_STATEMENT,
};

/*
 * The class of each line from `first` on, as an stb_ds array. It runs to the end of the function
 * that starts there, if that can be told, and at least to `last`, if the file is that long.
 */
uint8_t *outline_function(struct source_texts *texts, uint32_t source, bool python, uint32_t first,
                          uint32_t last);
