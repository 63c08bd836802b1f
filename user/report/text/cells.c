#include "report/text/cells.h"

#include <string.h>

#include "base/containers.h"

void cell_line_add(struct cell_line *line, enum style style, const char *text, size_t size)
{
    arrput(line->cells, ((struct cell){style, xstrndup(text, size)}));
}

char *cell_line_text(const struct cell_line *line)
{
    size_t size = 1;
    array_each (cell, line->cells)
        size += strlen(cell->text);
    char *text = xcalloc(size, 1), *end = text;
    array_each (cell, line->cells)
        end = stpcpy(end, cell->text);
    return text;
}

void cell_line_clear(struct cell_line *line)
{
    array_each (cell, line->cells)
        free(cell->text);
    arrfree(line->cells);
    line->samples = 0;
}
