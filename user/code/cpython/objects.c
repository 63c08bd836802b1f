#include "code/cpython/objects.h"

#include <stdlib.h>
#include <string.h>

#include "base/containers.h"

#define LONGEST_STRING_BYTES 16384
#define LONGEST_BYTES (4 << 20)
#define MOST_ITEMS (1 << 20)
#define SEARCHED_ENTRIES 16

static uint8_t *read_text(struct cpython_walk *walk, uint64_t object, bool is_string, size_t limit)
{
    if (!cpython_find_text(walk, object, is_string) || walk->text.size > limit)
        return NULL;
    uint8_t *bytes = xcalloc(walk->text.size + 1, 1);
    uint64_t offset = walk->text.address - object;
    if (offset < walk->text_block_size && walk->text.size <= walk->text_block_size - offset)
        return memcpy(bytes, walk->text_block.bytes + offset, walk->text.size);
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

static bool read_memory(const struct cpython_interpreter *interpreter, uint64_t address,
                        void *buffer, size_t size)
{
    return interpreter->memory.read(interpreter->memory.context, address, buffer, size);
}

uint64_t cpython_read_word(const struct cpython_interpreter *interpreter, uint64_t address)
{
    uint64_t word;
    return read_memory(interpreter, address, &word, sizeof(word)) ? word : 0;
}

void cpython_type_name(const struct cpython_interpreter *interpreter, uint64_t object,
                       char name[CPYTHON_TYPE_NAME_SIZE])
{
    const struct cpython_layout *layout = &interpreter->version->layout;
    uint64_t type = cpython_read_word(interpreter, object + layout->object_type);
    uint64_t text = cpython_read_word(interpreter, type + layout->object_size + sizeof(uint64_t));
    /* The name may end just before memory does. */
    size_t size = CPYTHON_TYPE_NAME_SIZE - 1;
    while (size && !read_memory(interpreter, text, name, size))
        size--;
    name[size] = '\0';
}

bool cpython_has_type(const struct cpython_interpreter *interpreter, uint64_t object,
                      const char *name)
{
    char found[CPYTHON_TYPE_NAME_SIZE] = "";
    if (object)
        cpython_type_name(interpreter, object, found);
    return strcmp(found, name) == 0;
}

uint64_t cpython_read_unsigned(const struct cpython_interpreter *interpreter, uint64_t object)
{
    enum {
        DIGIT_BITS = 30,
        SIGN_MASK = 3, /* from 3.12, the low bits of the size; both are clear if it is positive */
        FLAG_BITS = 3,
    };
    uint64_t at = object + interpreter->version->layout.object_size;
    uint64_t count =
        cpython_has_type(interpreter, object, "int") ? cpython_read_word(interpreter, at) : 0;
    if (interpreter->version->minor >= 12)
        count = count & SIGN_MASK ? 0 : count >> FLAG_BITS;
    uint32_t digits[2] = {0};
    if (!count || count > COUNT_OF(digits) ||
        !read_memory(interpreter, at + sizeof(count), digits, count * sizeof(*digits)))
        return 0;
    return (uint64_t)digits[1] << DIGIT_BITS | digits[0];
}

static bool read_words(const struct cpython_interpreter *interpreter, uint64_t address,
                       size_t count, uint64_t **words)
{
    *words = NULL;
    if (!count ||
        read_memory(interpreter, address, arraddnptr(*words, count), count * sizeof(**words)))
        return true;
    arrfree(*words);
    return false;
}

bool cpython_read_items(const struct cpython_interpreter *interpreter, uint64_t object,
                        uint64_t **items)
{
    const struct cpython_version *version = interpreter->version;
    uint64_t count = cpython_read_word(interpreter, object + version->layout.object_size), first;
    *items = NULL;
    if (cpython_has_type(interpreter, object, "tuple"))
        first = object + version->details.tuple_items;
    else if (cpython_has_type(interpreter, object, "list"))
        first =
            cpython_read_word(interpreter, object + version->layout.object_size + sizeof(count));
    else
        return false;
    return count <= MOST_ITEMS && read_words(interpreter, first, count, items);
}

uint64_t *cpython_read_entries(const struct cpython_interpreter *interpreter, uint64_t dictionary,
                               size_t limit)
{
    struct cpython_walk walk = cpython_walk_of(interpreter);
    struct cpython_entries entries = cpython_find_entries(&walk, dictionary);
    size_t count = entries.count < limit ? entries.count : limit;
    size_t stride = entries.stride / sizeof(uint64_t);
    uint64_t *words = NULL, *pairs = NULL;
    if (count)
        read_words(interpreter, entries.first_key, (count - 1) * stride + 2, &words);
    for (size_t i = 0; i < arrlenu(words); i += stride) {
        if (words[i] && words[i + 1]) {
            arrput(pairs, words[i]);
            arrput(pairs, words[i + 1]);
        }
    }
    arrfree(words);
    return pairs;
}

uint64_t cpython_look_up(const struct cpython_interpreter *interpreter, uint64_t dictionary,
                         const char *name, size_t limit)
{
    uint64_t *pairs = cpython_read_entries(interpreter, dictionary, limit), value = 0;
    for (size_t i = 0; i < arrlenu(pairs) && !value; i += 2) {
        char *key = cpython_read_string(interpreter, pairs[i]);
        value = key && strcmp(key, name) == 0 ? pairs[i + 1] : 0;
        free(key);
    }
    arrfree(pairs);
    return value;
}

char *cpython_read_global(const struct cpython_interpreter *interpreter, uint64_t globals,
                          const char *name)
{
    uint64_t value = cpython_look_up(interpreter, globals, name, SEARCHED_ENTRIES);
    return cpython_has_type(interpreter, value, "str") ? cpython_read_string(interpreter, value)
                                                       : NULL;
}
