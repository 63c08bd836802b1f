#include "base/columns.h"

#include <locale.h>
#include <stdint.h>
#include <wchar.h>

/* Reports are UTF-8 whatever the locale is. Without such a locale, no character is wide. */
static size_t character_columns(const char *text, size_t *bytes)
{
    static locale_t utf8;
    *bytes = 1;
    if ((unsigned char)*text < 0x80)
        return 1;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t previous = uselocale(utf8);
    wchar_t character;
    size_t length = mbrtowc(&character, text, 4, &(mbstate_t){0});
    int columns = length <= 4 ? wcwidth(character) : 1;
    uselocale(previous);
    while ((text[*bytes] & 0xc0) == 0x80)
        ++*bytes;
    return columns < 0 ? 1 : (size_t)columns;
}

static size_t measure(const char *text, size_t limit, size_t *columns)
{
    size_t at = 0, bytes;
    for (*columns = 0; text[at]; at += bytes) {
        size_t next = character_columns(text + at, &bytes);
        if (*columns + next > limit)
            break;
        *columns += next;
    }
    return at;
}

size_t columns_of(const char *text)
{
    size_t columns;
    measure(text, SIZE_MAX, &columns);
    return columns;
}

size_t columns_prefix(const char *text, size_t limit)
{
    size_t columns;
    return measure(text, limit, &columns);
}
