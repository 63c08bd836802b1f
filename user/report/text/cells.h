/* A line of text as a screen takes it: in cells of one style each, with no escapes. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_HOT
};

struct cell {
    enum style style;
    char *text; /* safe to print */
};

/* A zeroed struct is an empty line. */
struct cell_line {
    struct cell *cells; /* an stb_ds array */
    uint64_t samples;   /* those that its user and sys columns stand for */
};

/* Copies `size` bytes of `text`. */
void cell_line_add(struct cell_line *line, enum style style, const char *text, size_t size);

/* All of its text, for the caller to free. */
char *cell_line_text(const struct cell_line *line);

void cell_line_clear(struct cell_line *line);
