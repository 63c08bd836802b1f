#include "cpython/objects.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

#define LONGEST_STRING_BYTES 16384
#define LONGEST_BYTES (4 << 20)
#define SEARCHED_ENTRIES 16

static uint8_t *read_text(struct cpython_walk *walk, uint64_t object, bool is_string, size_t limit)
{
    if (!cpython_find_text(walk, object, is_string) || walk->text.size > limit)
        return NULL;
    uint8_t *bytes = xcalloc(walk->text.size + 1, 1);
    if (CPYTHON_READ(walk, walk->text.address, bytes, walk->text.size))
        return bytes;
    free(bytes);
    return NULL;
}

/* Python keeps the bytes of a path that are not UTF-8 as lone surrogates. */
static char *append_character(char *out, uint32_t character)
{
    if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) {
        *out++ = (char)(character ? character : '?');
        return out;
    }
    if (character > 0x10ffff || (character >= 0xd800 && character <= 0xdfff))
        character = 0xfffd;
    int following = 1 + (character >= 0x800) + (character >= 0x10000);
    *out++ = (char)(0xff80U >> following | character >> 6 * following);
    while (following--)
        *out++ = (char)(0x80 | (character >> 6 * following & 63));
    return out;
}

char *cpython_decode_string(const uint8_t *bytes, size_t size, size_t width)
{
    if (width != 1 && width != 2 && width != 4)
        return NULL;
    char *text = xcalloc(2 * size + 1, 1), *end = text;
    for (size_t at = 0; at + width <= size; at += width) {
        uint32_t character = 0;
        memcpy(&character, bytes + at, width);
        end = append_character(end, character);
    }
    return text;
}

char *cpython_read_string(const struct cpython_interpreter *interpreter, uint64_t object)
{
    struct cpython_walk walk = cpython_walk_of(interpreter);
    uint8_t *bytes = read_text(&walk, object, true, LONGEST_STRING_BYTES);
    char *text =
        bytes ? cpython_decode_string(bytes, walk.text.size, walk.text.character_bytes) : NULL;
    free(bytes);
    return text;
}

uint8_t *cpython_read_bytes(const struct cpython_interpreter *interpreter, uint64_t object,
                            size_t *size)
{
    struct cpython_walk walk = cpython_walk_of(interpreter);
    uint8_t *bytes = read_text(&walk, object, false, LONGEST_BYTES);
    *size = walk.text.size;
    return bytes;
}

bool cpython_has_type(const struct cpython_interpreter *interpreter, uint64_t object,
                      const char *name)
{
    struct cpython_walk walk = cpython_walk_of(interpreter);
    const struct cpython_layout *layout = &walk.process.layout;
    uint64_t type = cpython_word(&walk, object + layout->object_type);
    uint64_t text = cpython_word(&walk, type + layout->object_size + sizeof(uint64_t));
    char found[32];
    size_t size = strlen(name) + 1;
    return size <= sizeof(found) && CPYTHON_READ(&walk, text, found, size) &&
           memcmp(found, name, size) == 0;
}

char *cpython_read_global(const struct cpython_interpreter *interpreter, uint64_t globals,
                          const char *name)
{
    struct cpython_walk walk = cpython_walk_of(interpreter);
    struct cpython_entries entries = cpython_find_entries(&walk, globals);
    for (uint64_t i = 0; i < entries.count && i < SEARCHED_ENTRIES; i++) {
        uint64_t at = entries.first_key + i * entries.stride;
        char *key = cpython_read_string(interpreter, cpython_word(&walk, at));
        bool found = key && strcmp(key, name) == 0;
        free(key);
        if (!found)
            continue;
        uint64_t value = cpython_word(&walk, at + sizeof(uint64_t));
        return cpython_has_type(interpreter, value, "str") ? cpython_read_string(interpreter, value)
                                                           : NULL;
    }
    return NULL;
}
