/*
 * Numba writes each byte outside [A-Za-z0-9_] as _xx but leaves "_" itself alone, so "conv_2d"
 * could also be "conv-". Where the text is a Python name, only what a name can hold is decoded.
 */
#include "code/numba/names_mangling.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>

#include "base/containers.h"
#include "base/strings.h"

#define DEPTH_LIMIT 32
#define DIMENSION_LIMIT 64

struct substring {
    const char *start;
    size_t length;
};

/* Text under construction is a growing array of char with no terminator. */
static void append(char **text, const char *tail)
{
    for (; *tail; tail++)
        arrput(*text, *tail);
}

static char *finish(char *text)
{
    char *result = xstrndup(text ? text : "", arrlenu(text));
    arrfree(text);
    return result;
}

static bool accept(const char **cursor, const char *prefix)
{
    if (!starts_with(*cursor, prefix))
        return false;
    *cursor += strlen(prefix);
    return true;
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Reads "6dither". */
static bool read_part(const char **cursor, struct substring *part)
{
    const char *at = *cursor;
    size_t length = 0;
    if (!is_digit(*at))
        return false;
    if (!accept(&at, "0"))
        for (; is_digit(*at) && length < NUMBA_SYMBOL_LIMIT; at++)
            length = length * 10 + (size_t)(*at - '0');
    for (size_t i = 0; i < length; i++)
        if (!isalnum((unsigned char)at[i]) && at[i] != '_')
            return false;
    *part = (struct substring){at, length};
    *cursor = at + length;
    return true;
}

static int hex_digit(char c)
{
    if (is_digit(c))
        return c - '0';
    return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

/* The byte that an escape at `at` would stand for, or -1. */
static int escape_at(struct substring part, size_t at)
{
    if (at + 3 > part.length || part.start[at] != '_')
        return -1;
    int high = hex_digit(part.start[at + 1]), low = hex_digit(part.start[at + 2]);
    return high < 0 || low < 0 ? -1 : high * 16 + low;
}

/* How many escapes from `at` make one UTF-8 character beyond ASCII; 0 if they do not. */
static size_t character_escapes(struct substring part, size_t at)
{
    int lead = escape_at(part, at);
    if (lead < 0xc2 || lead > 0xf4)
        return 0;
    size_t count = 2 + (size_t)(lead >= 0xe0) + (size_t)(lead >= 0xf0);
    for (size_t i = 1; i < count; i++) {
        int next = escape_at(part, at + 3 * i);
        if (next < 0x80 || next > 0xbf)
            return 0;
    }
    return count;
}

/* Appends `part`, decoding the marks in `marks`, and after the first of them all punctuation. */
static void append_decoded(char **text, struct substring part, const char *marks, bool *in_brackets)
{
    for (size_t at = 0; at < part.length;) {
        size_t escapes = character_escapes(part, at);
        int byte = escape_at(part, at);
        bool is_mark = byte >= ' ' && byte < 0x7f && !isalnum(byte) && byte != '_' && byte != '.';
        if (is_mark && (*in_brackets || strchr(marks, byte))) {
            escapes = 1;
            *in_brackets = true;
        }
        if (escapes == 0)
            arrput(*text, part.start[at++]);
        for (; escapes > 0; escapes--, at += 3)
            arrput(*text, (char)escape_at(part, at));
    }
}

static void append_name_part(char **text, struct substring part)
{
    /* <locals>, <lambda> and the like. */
    bool bracketed =
        part.length > 6 && escape_at(part, 0) == '<' && escape_at(part, part.length - 3) == '>';
    append_decoded(text, part, "", &bracketed);
}

/* Removes each `from`, with what follows it of the characters in `run`. */
static void erase_all(char *text, const char *from, const char *run)
{
    char *out = text;
    for (const char *in = text; *in;) {
        if (accept(&in, from))
            in += strspn(in, run);
        else
            *out++ = *in++;
    }
    *out = '\0';
}

/* Drops what says nothing, and addresses, which would keep two runs from being compared. */
static void tidy_type_name(char *name)
{
    erase_all(name, "<iv=None>", "");
    erase_all(name, " at 0x", "0123456789abcdef");
    if (starts_with(name, "instance.jitclass.")) {
        erase_all(name, "instance.jitclass.", "");
        name[strcspn(name, "#")] = '\0';
    }
}

/*
 * A type can hold a string that the program got at run time, such as a key in a global. Takes over
 * `name`, and returns it without that, but with enough of a digest to keep two such types apart.
 */
static char *hide_strings(char *name)
{
    static const char literal[] = "Literal[str](";
    char *start = strstr(name, literal);
    if (start)
        start += strlen(literal);
    else if (!strstr(name, "<class '"))
        start = strpbrk(name, "'\"");
    if (!start)
        return name;
    unsigned digest = crc32_z(0, (const Bytef *)start, strlen(start)) & 0xffff;
    char *hidden = xasprintf("%.*s***%04x)", (int)(start - name), name, digest);
    free(name);
    return hidden;
}

/* A type's name is split at every dot, even the one in "omitted(default=1.25)". */
static char *read_type_name(const char **cursor, bool dotted)
{
    char *text = NULL;
    bool in_brackets = false;
    struct substring part;
    size_t count = 0;
    for (; (dotted || count == 0) && read_part(cursor, &part); count++) {
        bool after_digit = arrlen(text) > 0 && is_digit(arrlast(text));
        if (after_digit && in_brackets && part.length > 1 && part.start[0] == '_' &&
            is_digit(part.start[1]))
            part = (struct substring){part.start + 1, part.length - 1};
        if (count > 0)
            arrput(text, '.');
        append_decoded(&text, part, "([< *#", &in_brackets);
    }
    if (count == 0)
        return NULL;
    char *name = finish(text);
    tidy_type_name(name);
    return hide_strings(name);
}

/* `parameters` are the element type, dimensions, layout, mutability and alignment. */
static char *format_array(char **parameters)
{
    char *text = NULL;
    long dimensions = strtol(parameters[1], NULL, 10);
    char layout = parameters[2][0];
    if (strcmp(parameters[4], "unaligned") == 0)
        append(&text, "unaligned ");
    if (strcmp(parameters[3], "readonly") == 0)
        append(&text, "readonly ");
    if (dimensions < 1 || dimensions > DIMENSION_LIMIT || (dimensions == 1 && layout == 'F')) {
        /* Slices cannot spell these. */
        char *spelt = xasprintf("array(%s, %sd, %s)", parameters[0], parameters[1], parameters[2]);
        append(&text, spelt);
        free(spelt);
        return finish(text);
    }
    append(&text, parameters[0]);
    for (long i = 0; i < dimensions; i++) {
        bool contiguous = (layout == 'C' && i == dimensions - 1) || (layout == 'F' && i == 0);
        append(&text, i == 0 ? "[" : ", ");
        append(&text, contiguous ? "::1" : ":");
    }
    append(&text, "]");
    return finish(text);
}

static char *join(char **types)
{
    char *text = NULL;
    for (ptrdiff_t i = 0; i < arrlen(types); i++) {
        append(&text, i == 0 ? "" : ", ");
        append(&text, types[i]);
    }
    return finish(text);
}

static void free_types(char **types)
{
    array_each (type, types)
        free(*type);
    arrfree(types);
}

static char *format_template(const char *name, char **parameters)
{
    if (strcmp(name, "Array") == 0 && arrlen(parameters) == 5)
        return format_array(parameters);
    char *joined = join(parameters);
    /* A record's symbol holds a serial number in place of its fields. */
    char *text = strcmp(name, "Record") == 0 ? xasprintf("Record#%s", joined)
                                             : xasprintf("%s(%s)", name, joined);
    free(joined);
    return text;
}

static char *read_scalar(const char **cursor)
{
    static const char *const scalars[][2] = {
        {"v", "none"},     {"b", "bool"},    {"h", "uint8"},   {"a", "int8"},   {"t", "uint16"},
        {"s", "int16"},    {"j", "uint32"},  {"i", "int32"},   {"y", "uint64"}, {"x", "int64"},
        {"Dh", "float16"}, {"f", "float32"}, {"d", "float64"},
    };
    for (size_t i = 0; i < COUNT_OF(scalars); i++)
        if (accept(cursor, scalars[i][0]))
            return xstrdup(scalars[i][1]);
    return NULL;
}

static char *read_integer(const char **cursor)
{
    const char *digits = *cursor;
    size_t length = strspn(digits, "-0123456789");
    *cursor += length;
    return length > 0 && accept(cursor, "E") ? xstrndup(digits, length) : NULL;
}

static char *read_type(const char **cursor, int depth);

/* Reads types up to `end`, which is left unread. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by DEPTH_LIMIT
static bool read_types(const char **cursor, char end, int depth, char ***types)
{
    while (**cursor != end) {
        char *type = read_type(cursor, depth);
        if (!type)
            return false;
        arrput(*types, type);
    }
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by DEPTH_LIMIT
static char *read_type(const char **cursor, int depth)
{
    if (depth > DEPTH_LIMIT)
        return NULL;
    if (accept(cursor, "Li"))
        return read_integer(cursor);
    bool dotted = accept(cursor, "N");
    if (!dotted && !is_digit(**cursor))
        return read_scalar(cursor);

    char *type = read_type_name(cursor, dotted);
    if (type && accept(cursor, "I")) {
        char *name = type, **parameters = NULL;
        bool complete = read_types(cursor, 'E', depth + 1, &parameters) && accept(cursor, "E");
        type = complete ? format_template(name, parameters) : NULL;
        free_types(parameters);
        free(name);
    }
    if (dotted && !accept(cursor, "E")) {
        free(type);
        return NULL;
    }
    return type;
}

static bool is_counter(struct substring tag)
{
    return tag.length > 1 && tag.start[0] == 'v' && is_digit(tag.start[1]);
}

bool numba_demangle(const char *symbol, struct demangled *result)
{
    const char *cursor = symbol;
    if (strnlen(symbol, NUMBA_SYMBOL_LIMIT) == NUMBA_SYMBOL_LIMIT || !accept(&cursor, "_Z"))
        return false;

    bool dotted = accept(&cursor, "N"), counted = false;
    char *name = NULL;
    struct substring part;
    for (size_t count = 0; (dotted || count == 0) && read_part(&cursor, &part); count++) {
        if (count > 0)
            arrput(name, '.');
        append_name_part(&name, part);
    }
    uint32_t counter = 0;
    while (accept(&cursor, "B") && read_part(&cursor, &part)) {
        if (!counted && (counted = is_counter(part))) {
            for (size_t i = 1; i < part.length && is_digit(part.start[i]); i++)
                counter = 10 * counter + (uint32_t)(part.start[i] - '0');
        }
    }
    if (!name || (dotted && !accept(&cursor, "E"))) {
        arrfree(name);
        return false;
    }

    /* LLVM adds ".1" and the like to the copies it makes. */
    char *arguments = xstrndup(cursor, strcspn(cursor, ".")), **types = NULL;
    cursor = arguments;
    bool readable = read_types(&cursor, '\0', 0, &types);
    *result = (struct demangled){finish(name), readable ? join(types) : NULL, counted, counter};
    free_types(types);
    free(arguments);
    return true;
}
