/*
 * An instance's attributes are either a plain dictionary, or are split: their names are in a keys
 * object that the class shares, and their values are an array in the same order.
 *
 *   to 3.10   a dictionary, at an offset that the type gives
 *   3.11      before the object: a pointer to the values, and one to a dictionary
 *   3.12      one pointer for both, which is one less than the values' address
 *   from 3.13 the values follow the object, and a dictionary before it replaces them
 */
#include "code/cpython/attributes.h"

#include <string.h>

#include "base/containers.h"
#include "code/cpython/objects.h"

#define MOST_ATTRIBUTES 256
#define WORD sizeof(uint64_t)

enum {
    HAS_INLINE_VALUES = 1 << 2,
    HAS_MANAGED_DICTIONARY = 1 << 4,
};

struct storage {
    uint64_t keys;
    uint64_t values; /* 0 if each follows its key */
};

static struct storage of_dictionary(const struct cpython_interpreter *interpreter,
                                    uint64_t dictionary)
{
    if (!cpython_has_type(interpreter, dictionary, "dict"))
        return (struct storage){0};
    const struct cpython_details *at = &interpreter->version->details;
    uint64_t values = cpython_read_word(interpreter, dictionary + at->dictionary_values);
    return (struct storage){
        cpython_read_word(interpreter, dictionary + at->dictionary_values - WORD),
        values ? values + at->values_items : 0};
}

static struct storage find_storage(const struct cpython_interpreter *interpreter, uint64_t object)
{
    const struct cpython_version *version = interpreter->version;
    const struct cpython_details *at = &version->details;
    uint64_t type = cpython_read_word(interpreter, object + version->layout.object_type);
    uint64_t flags = cpython_read_word(interpreter, type + at->type_flags);
    if (version->minor < 11 || !(flags & HAS_MANAGED_DICTIONARY)) {
        uint64_t offset = cpython_read_word(interpreter, type + at->type_dictionary_offset);
        return of_dictionary(
            interpreter, (int64_t)offset > 0 ? cpython_read_word(interpreter, object + offset) : 0);
    }
    uint64_t managed =
        cpython_read_word(interpreter, object - (version->free_threaded ? 1 : 3) * WORD);
    if (managed && managed % WORD == 0)
        return of_dictionary(interpreter, managed);

    uint64_t values = 0;
    if (version->minor == 11)
        values = cpython_read_word(interpreter, object - 4 * WORD);
    else if (version->minor == 12)
        values = managed ? managed + 1 : 0;
    else if (flags & HAS_INLINE_VALUES)
        values = object + cpython_read_word(interpreter, type + at->type_size) + at->values_items;
    return (struct storage){values ? cpython_read_word(interpreter, type + at->type_keys) : 0,
                            values};
}

/* `words` are the entries, each of `stride` words. Returns `count` if none has that name. */
static size_t find_key(const struct cpython_interpreter *interpreter, const uint64_t *words,
                       size_t count, size_t stride, struct cpython_attribute *attribute)
{
    for (size_t i = 0; attribute->key && i < count; i++)
        if (words[i * stride] == attribute->key)
            return i;
    for (size_t i = 0; i < count; i++) {
        char *key = cpython_read_string(interpreter, words[i * stride]);
        bool is_it = key && strcmp(key, attribute->name) == 0;
        free(key);
        if (is_it) {
            attribute->key = words[i * stride];
            return i;
        }
    }
    return count;
}

uint64_t cpython_read_attribute(const struct cpython_interpreter *interpreter, uint64_t object,
                                struct cpython_attribute *attribute)
{
    struct storage storage = find_storage(interpreter, object);
    if (!storage.keys)
        return 0;
    struct cpython_walk walk = cpython_walk_of(interpreter);
    struct cpython_entries entries = cpython_entries_of_keys(&walk, storage.keys);
    size_t count = entries.count < MOST_ATTRIBUTES ? entries.count : MOST_ATTRIBUTES;
    size_t stride = entries.stride / WORD;
    uint64_t words[3 * MOST_ATTRIBUTES];
    if (!count || !CPYTHON_READ(&walk, entries.first_key, words, ((count - 1) * stride + 2) * WORD))
        return 0;
    size_t index = find_key(interpreter, words, count, stride, attribute);
    if (index == count)
        return 0;
    return storage.values ? cpython_read_word(interpreter, storage.values + index * WORD)
                          : words[index * stride + 1];
}
