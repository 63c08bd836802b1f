#include "source/excerpt.h"

#include <string.h>

#include "base/containers.h"

/* `line` is NULL for one that is left out. */
static void add_line(char **text, const char *line, size_t size)
{
    if (!line)
        arrput(*text, LINE_LEFT_OUT);
    else if (size > 1 || (size && *line != LINE_LEFT_OUT))
        memcpy(arraddnptr(*text, size), line, size);
    arrput(*text, '\n');
}

static char *finish(char *text, size_t *size)
{
    arrput(text, LINE_LEFT_OUT);
    *size = arrlenu(text);
    char *result = memcpy(xcalloc(*size + 1, 1), text, *size);
    arrfree(text);
    return result;
}

char *excerpt_make(const struct source_lines *lines, const bool *kept, size_t *size)
{
    char *text = NULL;
    for (uint32_t number = 1; number < arrlenu(kept); number++) {
        size_t length = 0;
        const char *line = kept[number] ? source_lines_get(lines, number, &length) : NULL;
        add_line(&text, line, length);
    }
    return finish(text, size);
}

char *excerpt_join(const struct source_lines *a, const struct source_lines *b, size_t *size)
{
    if (!a->is_excerpt || !b->is_excerpt)
        return NULL;
    char *text = NULL;
    for (uint32_t n = 1; n < source_lines_count(a) || n < source_lines_count(b); n++) {
        size_t a_size = 0, b_size = 0;
        const char *in_a = source_lines_get(a, n, &a_size), *in_b = source_lines_get(b, n, &b_size);
        if (in_a && in_b && (a_size != b_size || memcmp(in_a, in_b, a_size) != 0)) {
            arrfree(text);
            return NULL;
        }
        add_line(&text, in_a ? in_a : in_b, in_a ? a_size : b_size);
    }
    return finish(text, size);
}
