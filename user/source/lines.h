/* The lines of a source file, as its compiler numbers and decodes them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* In an excerpt, this stands alone on each line that was left out, and on one more at the end. */
#define LINE_LEFT_OUT '\f'

/* All zeros is a file with no lines. */
struct source_lines {
    const char *bytes;
    size_t size;
    char *converted;
    uint32_t *starts; /* of each line */
    bool is_excerpt;
};

/* `bytes` are the file as it was saved. They must outlive the result. */
struct source_lines source_lines_of(const char *bytes, size_t size);
void source_lines_clear(struct source_lines *lines);

uint32_t source_lines_count(const struct source_lines *lines);

/* Without its ending, in UTF-8 unless the file is broken. NULL if it is absent or was left out. */
const char *source_lines_get(const struct source_lines *lines, uint32_t number, size_t *size);
