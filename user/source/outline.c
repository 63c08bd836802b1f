#include "source/outline.h"

#include <ctype.h>

#include "base/containers.h"
#include "base/strings.h"

enum {
    LONGEST_FUNCTION = 20000,
    LONGEST_C_HEADER = 40, /* the lines before the opening brace */
    TAB_WIDTH = 8,
};

struct scanner {
    const char *quote; /* what ends the string or comment that we are in, or NULL */
    int brackets;
    bool continued;       /* by a backslash */
    enum line_class last; /* the class of the statement that may go on */
    long def_indent;      /* -1 before the function's def */
    long nested_indent;   /* of a def or class within it; -1 outside one */
    bool is_function;
    bool has_body; /* in C: its opening brace has been passed */
    bool ended;
};

static bool starts_with_word(const char *text, const char *word)
{
    if (!starts_with(text, word))
        return false;
    unsigned char next = (unsigned char)text[strlen(word)];
    return !isalnum(next) && next != '_' && next < 0x80;
}

static bool starts_with_any(const char *text, const char *const *words)
{
    for (; *words; words++)
        if (starts_with_word(text, *words))
            return true;
    return false;
}

static const char *opening_quote(const char *at, bool python)
{
    static const char *const quotes[] = {"\"\"\"", "'''", "\"", "'"};
    for (size_t i = python ? 0 : 2; i < COUNT_OF(quotes); i++)
        if (starts_with(at, quotes[i]))
            return quotes[i];
    return !python && starts_with(at, "/*") ? "*/" : NULL;
}

/* Follows strings, comments and brackets. Returns whether there is a word outside the first two. */
static bool scan(struct scanner *scanner, const char *at, bool python)
{
    const char *opening = python ? "([{" : "{", *closing = python ? ")]}" : "}", *line = at;
    bool has_word = false;
    scanner->continued = false;
    for (; *at; at++) {
        if (*at == '\\') {
            scanner->continued = !at[1];
            at += at[1] != '\0';
        } else if (scanner->quote) {
            if (starts_with(at, scanner->quote)) {
                at += strlen(scanner->quote) - 1;
                scanner->quote = NULL;
            }
        } else if (starts_with(at, python ? "#" : "//")) {
            break;
        } else if ((scanner->quote = opening_quote(at, python))) {
            at += strlen(scanner->quote) - 1;
        } else {
            scanner->brackets += !!strchr(opening, *at) - !!strchr(closing, *at);
            scanner->ended |= !python && *at == '}' && scanner->brackets <= 0;
            bool string_prefix = at == line && (at[1] == '"' || at[1] == '\'');
            has_word |= !string_prefix && (isalnum((unsigned char)*at) || (*at & 0x80));
        }
    }
    if (scanner->quote && !scanner->quote[1] && !scanner->continued)
        scanner->quote = NULL;
    return has_word;
}

static enum line_class classify_python_statement(struct scanner *scanner, const char *text,
                                                 long indent)
{
    static const char *const functions[] = {"def", "async def", "cdef", "cpdef", NULL};
    static const char *const keywords[] = {"else",   "try",      "finally", "pass",
                                           "global", "nonlocal", NULL};
    bool is_function = starts_with_any(text, functions);
    bool definition = is_function ? *text != 'c' || scanner->def_indent < 0 /* cdef int i */
                                  : starts_with_word(text, "class");
    if (scanner->is_function && scanner->def_indent >= indent)
        scanner->ended = true;
    if (scanner->nested_indent >= indent)
        scanner->nested_indent = -1;
    if (scanner->def_indent < 0 && *text != '@') {
        scanner->def_indent = indent;
        scanner->is_function = is_function;
        scanner->ended = !is_function;
    } else if (definition && scanner->nested_indent < 0) {
        scanner->nested_indent = indent;
    }
    bool structure = definition || *text == '@' || scanner->nested_indent >= 0 ||
                     starts_with_any(text, keywords);
    return structure ? LINE_STRUCTURE : LINE_STATEMENT;
}

static enum line_class classify_python(struct scanner *scanner, const char *line)
{
    size_t indent = strspn(line, " ");
    const char *text = line + indent;
    bool goes_on = scanner->quote || scanner->brackets > 0 || scanner->continued;
    bool has_word = scan(scanner, text, true);
    if (!*text || (!goes_on && *text == '#'))
        return LINE_FILLER;
    if (!goes_on) {
        enum line_class class = classify_python_statement(scanner, text, (long)indent);
        scanner->last = has_word ? class : LINE_FILLER;
    }
    if (scanner->last == LINE_STATEMENT && !has_word)
        return *text == '#' ? LINE_FILLER : LINE_STRUCTURE;
    return scanner->last;
}

static enum line_class classify_c(struct scanner *scanner, const char *line)
{
    const char *text = line + strspn(line, " "), *word = text + strspn(text, "} ");
    bool in_body = scanner->brackets > 0, in_comment = scanner->quote;
    bool has_word = scan(scanner, text, false);
    if (!has_word && (!*text || *text == '/' || in_comment))
        return LINE_FILLER;
    bool keyword = starts_with_word(word, "do") || starts_with_word(word, "case") ||
                   starts_with_word(word, "default") ||
                   (starts_with_word(word, "else") && !strpbrk(word, "(;"));
    return has_word && in_body && !keyword && *text != '#' ? LINE_STATEMENT : LINE_STRUCTURE;
}

/* With spaces for its indentation, for the caller to free. NULL if there is no such line. */
static char *read_line(const struct source_lines *lines, uint32_t number)
{
    size_t size, at = 0, indent = 0;
    const char *raw = source_lines_get(lines, number, &size);
    if (!raw)
        return NULL;
    for (; at < size && raw[at] && strchr(" \t\f", raw[at]); at++)
        indent += raw[at] == '\t' ? TAB_WIDTH - indent % TAB_WIDTH : raw[at] == ' ';
    return xasprintf("%*s%.*s", (int)indent, "", (int)(size - at), raw + at);
}

uint8_t *outline_function(const struct source_lines *lines, bool is_python, uint32_t first)
{
    struct scanner scanner = {.def_indent = -1, .nested_indent = -1};
    uint8_t *classes = NULL;
    size_t length = 0; /* without trailing filler */
    char *line;
    for (uint32_t i = 0; i < LONGEST_FUNCTION && (line = read_line(lines, first + i)); i++) {
        bool had_ended = scanner.ended;
        enum line_class class =
            is_python ? classify_python(&scanner, line) : classify_c(&scanner, line);
        free(line);
        /* C's closing brace is within the function; Python's next statement is not. */
        bool outside = is_python ? scanner.ended : had_ended;
        if (i && (outside || (!is_python && i > LONGEST_C_HEADER && !scanner.has_body)))
            break;
        scanner.has_body |= scanner.brackets > 0;
        arrput(classes, outside && class == LINE_STATEMENT ? LINE_STRUCTURE : class);
        if (class != LINE_FILLER || !i)
            length = arrlenu(classes);
    }
    /* Braces that never close mean a language or a style that we cannot follow. */
    if (!is_python && !scanner.ended && length > 1)
        length = 1;
    if (classes)
        arrdeln(classes, length, arrlenu(classes) - length);
    return classes;
}

bool outline_is_cython(const char *path)
{
    return ends_with(path, ".pyx") || ends_with(path, ".pxi") || ends_with(path, ".pxd") ||
           ends_with(path, ".py");
}
