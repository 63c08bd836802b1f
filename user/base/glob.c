/* fnmatch() would need a UTF-8 locale to be installed, and falls back to bytes for a bad name. */
#include "base/glob.h"

#include <locale.h>
#include <string.h>
#include <wctype.h>

#include "base/plain_text.h"

enum {
    LONGEST_CHARACTER = 4,
    MALFORMED = 0x110000, /* plus a byte: beyond every character */
};

/* The character at `*text`, which moves past it. */
static uint32_t take(const char **text)
{
    const uint8_t *bytes = (const uint8_t *)*text;
    uint32_t point = bytes[0];
    size_t length = point < 0x80 ? 1 : utf8_decode(bytes, LONGEST_CHARACTER, &point);
    *text += length ? length : 1;
    return length ? point : (uint32_t)MALFORMED + bytes[0];
}

static uint32_t take_escaped(const char **glob)
{
    *glob += (*glob)[0] == '\\' && (*glob)[1];
    return take(glob);
}

/* For [:alpha:] and its kin. Without a UTF-8 locale, they hold only ASCII. */
static bool is_of_kind(uint32_t point, const char *name, size_t length)
{
    static _Thread_local locale_t utf8;
    char kind[sizeof("xdigit")] = {0};
    if (length >= sizeof(kind))
        return false;
    memcpy(kind, name, length);
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    return utf8 ? iswctype_l(point, wctype_l(kind, utf8), utf8) : iswctype(point, wctype(kind));
}

/* Reads the class that follows a `[`. Returns what follows the class, or NULL if it has no end. */
static const char *read_class(const char *at, uint32_t point, bool *holds)
{
    bool negated = *at == '!' || *at == '^', found = false;
    at += negated;
    do {
        if (!*at)
            return NULL;
        size_t name =
            at[0] == '[' && at[1] == ':' ? strspn(at + 2, "abcdefghijklmnopqrstuvwxyz") : 0;
        if (name && strncmp(at + 2 + name, ":]", 2) == 0) {
            found |= is_of_kind(point, at + 2, name);
            at += name + strlen("[::]");
            continue;
        }
        uint32_t first = take_escaped(&at), last = first;
        if (at[0] == '-' && at[1] && at[1] != ']') {
            at++;
            last = take_escaped(&at);
        }
        found |= first <= point && point <= last;
    } while (*at != ']');
    *holds = found != negated;
    return at + 1;
}

/* Whether the glob's next element, which is no `*`, accepts a character. Moves past the element. */
static bool accepts(const char **glob, uint32_t point)
{
    if (**glob == '?') {
        ++*glob;
        return true;
    }
    bool holds = false;
    const char *after = **glob == '[' ? read_class(*glob + 1, point, &holds) : NULL;
    if (!after)
        return take_escaped(glob) == point;
    *glob = after;
    return holds;
}

/* Only the last `*` ever has to take more, so no text makes this slow. */
static bool matches(const char *glob, const char *text)
{
    const char *after_star = NULL, *star_end = NULL;
    while (*text) {
        if (*glob == '*') {
            after_star = ++glob;
            star_end = text;
            if (!*glob)
                return true;
        } else if (!*glob || !accepts(&glob, take(&text))) {
            if (!after_star)
                return false;
            take(&star_end);
            glob = after_star;
            text = star_end;
        }
    }
    return !glob[strspn(glob, "*")];
}

bool glob_matches(const char *glob, const char *text)
{
    return strcmp(glob, text) == 0 || matches(glob, text);
}
