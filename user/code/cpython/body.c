/* A constant's digest is the CRC-32 of its type's name, and then of its bytes or its items'
 * digests. */
#include "code/cpython/body.h"

#include <string.h>
#include <zlib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/containers.h"
#include "code/cpython/line_table.h"
#include "code/cpython/objects.h"

#define MOST_WORK (8 << 20) /* in bytes */
#define WORK_PER_OBJECT 128
#define DEEPEST_CONSTANT 16
#define DIGIT_BITS 30
#define KEPT_PAGES 32

/* A code object's many small parts lie close together, and each read is a system call. */
struct reader {
    struct cpython_interpreter interpreter; /* reads through `pages` */
    const struct memory_reader *memory;
    int64_t budget; /* below 0 after any failure */
    uint64_t starts[KEPT_PAGES];
    uint8_t pages[KEPT_PAGES][PAGE_BYTES];
};

static bool read_through_pages(void *context, uint64_t address, void *buffer, size_t size)
{
    struct reader *reader = context;
    const struct memory_reader *memory = reader->memory;
    uint64_t offset = address % PAGE_BYTES, start = address - offset;
    size_t slot = start / PAGE_BYTES % KEPT_PAGES;
    if (size > PAGE_BYTES - offset || !start)
        return memory->read(memory->context, address, buffer, size);
    if (reader->starts[slot] != start) {
        reader->starts[slot] = 0;
        if (!memory->read(memory->context, start, reader->pages[slot], PAGE_BYTES))
            return memory->read(memory->context, address, buffer, size);
        reader->starts[slot] = start;
    }
    memcpy(buffer, reader->pages[slot] + offset, size);
    return true;
}

static bool spend(struct reader *reader, uint64_t work)
{
    reader->budget = work > MOST_WORK ? -1 : reader->budget - (int64_t)work;
    return reader->budget >= 0;
}

static uint64_t word_at(const struct reader *reader, uint64_t address)
{
    return cpython_read_word(&reader->interpreter, address);
}

/* A growing array. */
static uint8_t *bytes_at(struct reader *reader, uint64_t address, uint64_t size)
{
    uint8_t *bytes = NULL;
    if (size && spend(reader, size) &&
        !read_through_pages(reader, address, arraddnptr(bytes, size), size))
        reader->budget = -1;
    return bytes;
}

static uint8_t *contents_of(struct reader *reader, uint64_t object, bool is_string)
{
    struct cpython_walk walk = cpython_walk_of(&reader->interpreter);
    if (!cpython_find_text(&walk, object, is_string))
        reader->budget = -1;
    return bytes_at(reader, walk.text.address, walk.text.size);
}

static uint64_t *items_of(struct reader *reader, uint64_t tuple)
{
    uint64_t *items = NULL, at = tuple + reader->interpreter.version->layout.object_size;
    if (spend(reader, (uint32_t)word_at(reader, at) * (uint64_t)WORK_PER_OBJECT) &&
        !cpython_read_items(&reader->interpreter, tuple, &items))
        reader->budget = -1;
    return items;
}

static uint32_t digest_of(const char *type, const void *bytes, size_t size)
{
    uLong digest = crc32_z(0, (const Bytef *)type, strlen(type));
    return (uint32_t)(size ? crc32_z(digest, bytes, size) : digest);
}

/* Its digits, and then a byte if it is negative. `at` is where its size and sign are. */
static uint8_t *digits_of(struct reader *reader, uint64_t at)
{
    enum {
        NEGATIVE = 2 /* from 3.12, in the low bits of the size */
    };
    uint64_t size = word_at(reader, at);
    bool is_tagged = reader->interpreter.version->minor >= 12;
    bool is_negative = is_tagged ? (size & 3) == NEGATIVE : (int64_t)size < 0;
    uint32_t count = (uint32_t)(is_tagged ? size >> 3 : is_negative ? -size : size);
    uint8_t *bytes = bytes_at(reader, at + sizeof(size), (uint64_t)count * sizeof(uint32_t));
    if (is_negative)
        arrput(bytes, '-');
    return bytes;
}

/* The words at `at`, of which every `stride`-th is an object or 0. */
static uint64_t *objects_at(struct reader *reader, uint64_t at, uint32_t count, size_t stride)
{
    uint64_t *objects = NULL;
    for (uint32_t i = 0; i < count && spend(reader, WORK_PER_OBJECT); i++) {
        uint64_t object = word_at(reader, at + i * stride * sizeof(object));
        if (object)
            arrput(objects, object);
    }
    return objects;
}

static int compare_digests(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

// NOLINTNEXTLINE(misc-no-recursion): DEEPEST_CONSTANT bounds it.
static struct cpython_constant read_constant(struct reader *reader, uint64_t object, int depth)
{
    enum {
        SET_MASK = 16,
        SET_TABLE = 24
    };
    char type[CPYTHON_TYPE_NAME_SIZE];
    cpython_type_name(&reader->interpreter, object, type);
    uint64_t fields = object + reader->interpreter.version->layout.object_size, *items = NULL;
    bool is_set = strcmp(type, "frozenset") == 0, is_float = strcmp(type, "float") == 0;
    uint8_t *bytes = NULL;
    if (!*type || depth == DEEPEST_CONSTANT)
        reader->budget = -1;
    else if (strcmp(type, "int") == 0 || strcmp(type, "bool") == 0)
        bytes = digits_of(reader, fields);
    else if (is_float || strcmp(type, "complex") == 0)
        bytes = bytes_at(reader, fields, (is_float ? 1 : 2) * sizeof(double));
    else if (strcmp(type, "str") == 0 || strcmp(type, "bytes") == 0)
        bytes = contents_of(reader, object, type[0] == 's');
    else if (strcmp(type, "tuple") == 0)
        items = items_of(reader, object);
    else if (strcmp(type, "slice") == 0)
        items = objects_at(reader, fields, 3, 1);
    else if (is_set)
        items = objects_at(reader, word_at(reader, fields + SET_TABLE),
                           (uint32_t)word_at(reader, fields + SET_MASK) + 1, 2);

    for (size_t i = 0; i < arrlenu(items) && reader->budget >= 0; i++) {
        uint32_t digest = read_constant(reader, items[i], depth + 1).digest;
        memcpy(arraddnptr(bytes, sizeof(digest)), &digest, sizeof(digest));
    }
    if (is_set && bytes)
        qsort(bytes, arrlenu(bytes) / sizeof(uint32_t), sizeof(uint32_t), compare_digests);
    struct cpython_constant constant = {digest_of(type, bytes, arrlenu(bytes)),
                                        is_float || strcmp(type, "int") == 0};
    arrfree(bytes);
    arrfree(items);
    return constant;
}

static void read_names(struct reader *reader, uint64_t tuple, char ***names)
{
    uint64_t *items = items_of(reader, tuple);
    for (size_t i = 0; i < arrlenu(items) && reader->budget >= 0; i++) {
        char *name = cpython_read_string(&reader->interpreter, items[i]);
        if (name)
            arrput(*names, name);
        spend(reader, name ? strlen(name) : UINT64_MAX);
    }
    arrfree(items);
}

void cpython_body_read(const struct cpython_interpreter *interpreter, uint64_t code,
                       struct cpython_body *body)
{
    const struct cpython_layout *layout = &interpreter->version->layout;
    const struct cpython_details *details = &interpreter->version->details;
    struct reader *reader = xrealloc(NULL, sizeof(*reader));
    reader->interpreter = *interpreter;
    reader->interpreter.memory = (struct memory_reader){read_through_pages, reader};
    reader->memory = &interpreter->memory;
    reader->budget = MOST_WORK;
    memset(reader->starts, 0, sizeof(reader->starts));

    if (details->code_bytecode)
        body->instructions =
            contents_of(reader, word_at(reader, code + details->code_bytecode), false);
    else
        body->instructions = bytes_at(reader, code + layout->code_instructions,
                                      2 * word_at(reader, code + layout->object_size));
    read_names(reader, word_at(reader, code + details->code_names), &body->names);
    for (size_t i = 0; i < COUNT_OF(details->code_locals) && details->code_locals[i]; i++)
        read_names(reader, word_at(reader, code + details->code_locals[i]), &body->locals);
    uint64_t *constants = items_of(reader, word_at(reader, code + details->code_constants));
    for (size_t i = 0; i < arrlenu(constants) && reader->budget >= 0; i++)
        arrput(body->constants, read_constant(reader, constants[i], 0));
    arrfree(constants);

    body->is_whole = reader->budget >= 0;
    if (!body->is_whole)
        cpython_body_shorten(body);
    free(reader);
}

void cpython_body_shorten(struct cpython_body *body)
{
    array_each (name, body->names)
        free(*name);
    array_each (name, body->locals)
        free(*name);
    arrfree(body->names);
    arrfree(body->locals);
    arrfree(body->constants);
    arrfree(body->instructions);
    body->is_whole = false;
}

void cpython_body_clear(struct cpython_body *body)
{
    cpython_body_shorten(body);
    free(body->name);
    arrfree(body->table);
    *body = (struct cpython_body){0};
}

uint64_t cpython_body_digest(const struct cpython_body *body, unsigned minor)
{
    if (!body->is_whole)
        return 0;
    uint64_t digest = XXH3_64bits(body->table, arrlenu(body->table));
    array_each (name, body->names)
        digest = XXH3_64bits_withSeed(*name, strlen(*name), digest);
    array_each (constant, body->constants)
        digest = cpython_mix(digest, constant->digest);
    if (minor < 11)
        return XXH3_64bits_withSeed(body->instructions, arrlenu(body->instructions), digest) | 1;
    /* Opcodes and caches change as it runs. The argument of a span's first instruction does not. */
    struct code_span *spans =
        line_table_spans(body->table, arrlenu(body->table), (int32_t)body->first_line);
    array_each (span, spans)
        if (2 * (size_t)span->start + 1 < arrlenu(body->instructions))
            digest = cpython_mix(digest, body->instructions[2 * span->start + 1]);
    arrfree(spans);
    return digest | 1;
}

uint32_t cpython_digest_integer(uint64_t magnitude, bool is_negative)
{
    uint32_t digits[4] = {0};
    size_t count = 0;
    for (; magnitude; magnitude >>= DIGIT_BITS)
        digits[count++] = magnitude & ((1U << DIGIT_BITS) - 1);
    digits[count] = '-';
    return digest_of("int", digits, count * sizeof(*digits) + (is_negative && count));
}

uint32_t cpython_digest_float(double value)
{
    return digest_of("float", &value, sizeof(value));
}

uint32_t cpython_digest_ascii(const char *text, size_t length)
{
    return digest_of("str", text, length);
}
