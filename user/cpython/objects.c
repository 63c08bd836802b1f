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

char *cpython_read_string(const struct cpython_interpreter *interpreter, uint64_t object)
{
    struct cpython_walk walk = cpython_walk_of(interpreter);
    uint8_t *bytes = read_text(&walk, object, true, LONGEST_STRING_BYTES);
    size_t width = walk.text.character_bytes;
    if (!bytes || (width != 1 && width != 2 && width != 4)) {
        free(bytes);
        return NULL;
    }
    char *text = xcalloc(2 * walk.text.size + 1, 1), *end = text;
    for (size_t at = 0; at + width <= walk.text.size; at += width) {
        uint32_t character = 0;
        memcpy(&character, bytes + at, width);
        end = append_character(end, character);
    }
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

struct entries {
    uint64_t first_key; /* its value follows it */
    uint64_t stride, count;
};

/* A dictionary's keys object is a header, an index whose size varies, and the entries. */
static struct entries find_entries(const struct cpython_walk *walk, unsigned minor, uint64_t keys)
{
    enum {
        OLD_SIZE = 8,
        OLD_COUNT = 32,
        OLD_INDEX = 40,
        LOG2_INDEX_BYTES = 9,
        KIND = 10,
        COUNT = 24,
        INDEX = 32,
        WITH_HASH = 24,
        WITHOUT_HASH = 16,
    };
    if (minor < 11) {
        uint64_t size = cpython_word(walk, keys + OLD_SIZE);
        uint64_t width = size <= UINT8_MAX ? 1 : size <= UINT16_MAX ? 2 : 4;
        return (struct entries){keys + OLD_INDEX + size * width + sizeof(uint64_t), WITH_HASH,
                                cpython_word(walk, keys + OLD_COUNT)};
    }
    uint64_t first = keys + INDEX + (1ULL << cpython_word(walk, keys + LOG2_INDEX_BYTES) % 64);
    uint64_t count = cpython_word(walk, keys + COUNT);
    if ((uint8_t)cpython_word(walk, keys + KIND))
        return (struct entries){first, WITHOUT_HASH, count};
    return (struct entries){first + sizeof(uint64_t), WITH_HASH, count};
}

char *cpython_read_global(const struct cpython_interpreter *interpreter, uint64_t globals,
                          const char *name)
{
    struct cpython_walk walk = cpython_walk_of(interpreter);
    uint64_t keys =
        cpython_word(&walk, globals + walk.process.layout.object_size + 2 * sizeof(uint64_t));
    struct entries entries = find_entries(&walk, interpreter->version->minor, keys);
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
