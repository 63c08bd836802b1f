#include "report/analysis/source_text.h"

#include <string.h>

#include "base/columns.h"
#include "base/containers.h"
#include "base/plain_text.h"

#define TAB_WIDTH 8

struct source_texts {
    const struct profile *profile;
    struct source_lines *texts; /* by source */
};

struct source_texts *source_texts_new(const struct profile *profile)
{
    struct source_texts *texts = xcalloc(1, sizeof(*texts));
    texts->profile = profile;
    texts->texts = xcalloc(arrlenu(profile->sources), sizeof(*texts->texts));
    return texts;
}

void source_texts_free(struct source_texts *texts)
{
    if (!texts)
        return;
    for (size_t i = 0; i < arrlenu(texts->profile->sources); i++)
        source_lines_clear(&texts->texts[i]);
    free(texts->texts);
    free(texts);
}

const struct source_lines *source_texts_get(struct source_texts *texts, uint32_t source)
{
    const struct source_row *row = &texts->profile->sources[source];
    if (row->text && !texts->texts[source].bytes)
        texts->texts[source] = source_lines_of(row->text, row->size);
    return &texts->texts[source];
}

char *source_line_plain(struct source_texts *texts, uint32_t source, uint32_t line,
                        enum tab_style tabs)
{
    size_t size, column = 0;
    const char *raw = source_lines_get(source_texts_get(texts, source), line, &size);
    if (!raw)
        return NULL;
    char *plain = NULL;
    for (size_t start = 0, end; start < size; start = end + 1) {
        for (end = start; end < size && raw[end] != '\t' && raw[end] != '\f';)
            end++;
        char *piece = plain_text(raw + start, end - start);
        for (const char *at = piece; *at; at++)
            arrput(plain, *at);
        column += columns_of(piece);
        free(piece);
        if (end == size || (raw[end] == '\f' && column == 0))
            continue;
        bool tab = raw[end] == '\t';
        size_t width = tab && tabs == TABS_EXPANDED ? TAB_WIDTH - column % TAB_WIDTH : 1;
        memset(arraddnptr(plain, width), tab && tabs == TABS_KEPT ? '\t' : ' ', width);
        column += width;
    }
    char *copy = xstrndup(plain ? plain : "", arrlenu(plain));
    arrfree(plain);
    return copy;
}
