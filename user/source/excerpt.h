/* Some of a file's lines, under their own numbers. The rest of a file may hold secrets. */
#pragma once

#include "source/lines.h"

/* These return a text in UTF-8 with a NUL after it, for the caller to free. */

/* `kept` is a growing array, by line number. */
char *excerpt_make(const struct source_lines *lines, const bool *kept, size_t *size);

/* The lines of both. NULL unless both are excerpts, and they agree wherever both have a line. */
char *excerpt_join(const struct source_lines *a, const struct source_lines *b, size_t *size);
