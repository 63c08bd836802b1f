#include "source/lines.h"

#include <ctype.h>
#include <iconv.h>
#include <stdio.h>

#include "base/containers.h"
#include "base/strings.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define ENCODING_NAME_SIZE 32

/* Compilers end a line at LF, CRLF or a lone CR, and not at a form feed. */
static void split(struct source_lines *text)
{
    arrfree(text->starts);
    for (size_t at = 0; at < text->size;) {
        arrput(text->starts, (uint32_t)at);
        while (at < text->size && text->bytes[at] != '\n' && text->bytes[at] != '\r')
            at++;
        at += at + 1 < text->size && memcmp(text->bytes + at, "\r\n", 2) == 0 ? 2 : 1;
    }
}

uint32_t source_lines_count(const struct source_lines *lines)
{
    return (uint32_t)arrlenu(lines->starts);
}

const char *source_lines_get(const struct source_lines *lines, uint32_t number, size_t *size)
{
    if (number == 0 || number > arrlenu(lines->starts))
        return NULL;
    size_t start = lines->starts[number - 1];
    size_t end = number < arrlenu(lines->starts) ? lines->starts[number] : lines->size;
    while (end > start && (lines->bytes[end - 1] == '\n' || lines->bytes[end - 1] == '\r'))
        end--;
    if (lines->is_excerpt && end == start + 1 && lines->bytes[start] == LINE_LEFT_OUT)
        return NULL;
    *size = end - start;
    return lines->bytes + start;
}

static bool encoding_in_comment(const char *comment, char name[ENCODING_NAME_SIZE])
{
    for (const char *at = comment; (at = strstr(at, "coding")); at++)
        if (sscanf(at, "coding%*1[:=] %31[-_.A-Za-z0-9]", name) == 1)
            return true;
    return false;
}

/* PEP 263: a comment on the first line, or on the second if the first has no code. */
static bool declared_encoding(const struct source_lines *text, char name[ENCODING_NAME_SIZE])
{
    bool found = false, has_code = false;
    for (uint32_t number = 1; number <= 2 && !found && !has_code; number++) {
        size_t size;
        const char *raw = source_lines_get(text, number, &size);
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

static bool convert(struct source_lines *text, const char *encoding)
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
static void decode(struct source_lines *text, char *name)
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

struct source_lines source_lines_of(const char *bytes, size_t size)
{
    size_t mark = strlen(BYTE_ORDER_MARK);
    mark = size >= mark && memcmp(bytes, BYTE_ORDER_MARK, mark) == 0 ? mark : 0;
    struct source_lines lines = {
        .bytes = bytes + mark,
        .size = size - mark,
        .is_excerpt =
            size && bytes[size - 1] == LINE_LEFT_OUT && (size == 1 || bytes[size - 2] == '\n'),
    };
    split(&lines);
    char name[ENCODING_NAME_SIZE];
    if (!mark && !lines.is_excerpt && declared_encoding(&lines, name))
        decode(&lines, name);
    return lines;
}

void source_lines_clear(struct source_lines *lines)
{
    free(lines->converted);
    arrfree(lines->starts);
    *lines = (struct source_lines){0};
}
