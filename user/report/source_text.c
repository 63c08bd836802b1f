#include "report/source_text.h"

#include <ctype.h>
#include <iconv.h>
#include <stdio.h>

#include "base/containers.h"
#include "base/plain_text.h"
#include "base/strings.h"
#include "report/columns.h"

enum {
    TAB_WIDTH = 8,
    ENCODING_NAME_SIZE = 32
};

struct text {
    bool ready;
    const char *bytes;
    size_t size;
    char *converted;
    uint32_t *starts; /* of each line */
};

struct source_texts {
    const struct profile *profile;
    struct text *texts;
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
    for (size_t i = 0; i < arrlenu(texts->profile->sources); i++) {
        free(texts->texts[i].converted);
        arrfree(texts->texts[i].starts);
    }
    free(texts->texts);
    free(texts);
}

/* Compilers end a line at LF, CRLF or a lone CR, and not at a form feed. */
static void split(struct text *text)
{
    arrfree(text->starts);
    for (size_t at = 0; at < text->size;) {
        arrput(text->starts, (uint32_t)at);
        while (at < text->size && text->bytes[at] != '\n' && text->bytes[at] != '\r')
            at++;
        at += at + 1 < text->size && memcmp(text->bytes + at, "\r\n", 2) == 0 ? 2 : 1;
    }
}

static const char *line_of(const struct text *text, uint32_t line, size_t *size)
{
    if (line == 0 || line > arrlenu(text->starts))
        return NULL;
    size_t start = text->starts[line - 1];
    size_t end = line < arrlenu(text->starts) ? text->starts[line] : text->size;
    while (end > start && (text->bytes[end - 1] == '\n' || text->bytes[end - 1] == '\r'))
        end--;
    *size = end - start;
    return text->bytes + start;
}

static bool encoding_in_comment(const char *comment, char name[ENCODING_NAME_SIZE])
{
    for (const char *at = comment; (at = strstr(at, "coding")); at++)
        if (sscanf(at, "coding%*1[:=] %31[-_.A-Za-z0-9]", name) == 1)
            return true;
    return false;
}

/* PEP 263: a comment on the first line, or on the second if the first has no code. */
static bool declared_encoding(const struct text *text, char name[ENCODING_NAME_SIZE])
{
    bool found = false, has_code = false;
    for (uint32_t number = 1; number <= 2 && !found && !has_code; number++) {
        size_t size;
        const char *raw = line_of(text, number, &size);
        if (!raw)
            break;
        char *line = xstrndup(raw, size);
        const char *start = line + strspn(line, " \t\f");
        has_code = *start && *start != '#';
        found = !has_code && encoding_in_comment(start, name);
        free(line);
    }
    return found;
}

static bool convert(struct text *text, const char *encoding)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return false;
    size_t in_left = text->size, out_left = 4 * text->size;
    char *converted = xrealloc(NULL, out_left), *in = (char *)text->bytes, *out = converted;
    bool done = iconv(converter, &in, &in_left, &out, &out_left) != (size_t)-1 &&
                iconv(converter, NULL, NULL, &out, &out_left) != (size_t)-1;
    iconv_close(converter);
    if (!done) {
        free(converted);
        return false;
    }
    text->bytes = text->converted = converted;
    text->size = (size_t)(out - converted);
    return true;
}

/* Python spells names more freely than iconv: latin-1, iso8859_15, euc_jp, latin-1-unix. */
static void decode(struct text *text, char *name)
{
    static const char *const line_endings[] = {"-unix", "-dos", "-mac"};
    char joined[ENCODING_NAME_SIZE] = "", *end = joined;
    for (char *at = name; *at; at++)
        *at = (char)(*at == '_' ? '-' : tolower((unsigned char)*at));
    for (size_t i = 0; i < COUNT_OF(line_endings); i++)
        if (ends_with(name, line_endings[i]))
            *strrchr(name, '-') = '\0';
    for (const char *at = name; *at; at++)
        if (*at != '-')
            *end++ = *at;
    if (!*joined || starts_with(joined, "utf"))
        return;
    /* In iconv's Shift_JIS a backslash is a yen sign; in Python's it is not. */
    bool japanese = strcmp(joined, "shiftjis") == 0 || strcmp(joined, "sjis") == 0;
    if (convert(text, japanese ? "cp932" : name) || convert(text, joined))
        split(text);
}

static const struct text *text_of(struct source_texts *texts, uint32_t source)
{
    struct text *text = &texts->texts[source];
    const struct source_row *row = &texts->profile->sources[source];
    if (text->ready || !row->text)
        return text;
    size_t mark = starts_with(row->text, "\xef\xbb\xbf") ? 3 : 0;
    *text = (struct text){.ready = true, .bytes = row->text + mark, .size = row->size - mark};
    split(text);
    char name[ENCODING_NAME_SIZE];
    if (!mark && declared_encoding(text, name))
        decode(text, name);
    return text;
}

uint32_t source_line_count(struct source_texts *texts, uint32_t source)
{
    const struct text *text = text_of(texts, source);
    return (uint32_t)arrlenu(text->starts);
}

const char *source_line_raw(struct source_texts *texts, uint32_t source, uint32_t line,
                            size_t *size)
{
    return line_of(text_of(texts, source), line, size);
}

char *source_line_plain(struct source_texts *texts, uint32_t source, uint32_t line,
                        enum tab_style tabs)
{
    size_t size, column = 0;
    const char *raw = source_line_raw(texts, source, line, &size);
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
