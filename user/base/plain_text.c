#include "base/plain_text.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"

size_t utf8_decode(const uint8_t *bytes, size_t size, uint32_t *point)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t length = bytes[0] < 0x80 ? 1 : (size_t)__builtin_clz(~((uint32_t)bytes[0] << 24));
    if (length > 4 || length > size || (bytes[0] & 0xc0) == 0x80)
        return 0;
    *point = length == 1 ? bytes[0] : bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *point = *point << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = *point >= 0xd800 && *point < 0xe000;
    return *point < least[length] || *point > 0x10ffff || surrogate ? 0 : length;
}

static bool acts_on_display(uint32_t point)
{
    return point < 0x20 || (point >= 0x7f && point < 0xa0) ||
           (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069) ||
           point == 0xfffe || point == 0xffff;
}

char *plain_text(const char *bytes, size_t size)
{
    char *text = xcalloc(size + 1, sizeof("\\xff") - 1);
    char *out = text;
    for (size_t at = 0; at < size;) {
        uint32_t point;
        size_t length = utf8_decode((const uint8_t *)bytes + at, size - at, &point);
        if (length && !acts_on_display(point)) {
            out = mempcpy(out, bytes + at, length);
            at += length;
        } else {
            out += sprintf(out, "\\x%02x", (uint8_t)bytes[at++]);
        }
    }
    return xrealloc(text, (size_t)(out - text) + 1);
}
