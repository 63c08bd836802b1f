#include "code/cpython/code.h"

#include <string.h>

#include "base/containers.h"
#include "base/strings.h"
#include "code/cpython/objects.h"

enum part {
    PART_NAME,
    PART_FILE,
    PART_LINES,
    PART_COUNT
};

/* Reads as the kernel did when some parts of a code object were not resident. */
struct partial_memory {
    const struct memory_reader *memory;
    uint64_t missing[PART_COUNT];
};

static bool read_partially(void *context, uint64_t address, void *buffer, size_t size)
{
    const struct partial_memory *partial = context;
    for (size_t i = 0; i < PART_COUNT; i++) {
        if (address == partial->missing[i])
            return false;
    }
    return partial->memory->read(partial->memory->context, address, buffer, size);
}

/* `missing` has a bit for each part to leave out. */
static bool has_fingerprint(const struct cpython_interpreter *interpreter, const uint64_t *frame,
                            const uint64_t parts[PART_COUNT], unsigned missing)
{
    struct partial_memory partial = {&interpreter->memory, {0}};
    for (size_t i = 0; i < PART_COUNT; i++)
        partial.missing[i] = missing >> i & 1 ? parts[i] : 0;
    struct cpython_interpreter seen = *interpreter;
    seen.memory = (struct memory_reader){read_partially, &partial};
    struct cpython_walk walk = cpython_walk_of(&seen);
    return cpython_read_code(&walk, frame[CPYTHON_CODE]) &&
           walk.code_print == (frame[CPYTHON_POSITION] & ~CPYTHON_INDEX_MASK);
}

/* The module that a file would be imported as, without its package. */
static char *module_of_file(const char *file)
{
    static const char frozen[] = "<frozen ";
    if (starts_with(file, frozen))
        return xstrndup(file + strlen(frozen), strcspn(file + strlen(frozen), ">"));
    if (file[0] == '<' || !file[0])
        return xstrdup("<dynamic>");
    const char *name = path_name(file);
    if (starts_with(name, "__init__.") && name > file + 1) {
        for (name--; name > file && name[-1] != '/';)
            name--;
    }
    return xstrndup(name, strcspn(name, "./"));
}

/* Globals that are read late may be another module's by then, so the file must agree. */
static char *name_module(const char *own, const char *file)
{
    if (own && strcmp(own, "__mp_main__") == 0) /* the script, in a worker that was spawned */
        own = "__main__";
    char *by_file = module_of_file(file);
    const char *dot = own ? strrchr(own, '.') : NULL;
    bool agrees =
        own && (strcmp(own, "__main__") == 0 || strcmp(dot ? dot + 1 : own, by_file) == 0);
    if (!agrees)
        return by_file;
    free(by_file);
    return xstrdup(own);
}

/* Takes over the three strings, of which any may be NULL. */
static bool set_names(struct cpython_code *code, char *own_module, char *name, char *file)
{
    code->file = file;
    if (name && file) {
        char *module = name_module(own_module, file);
        code->name = xasprintf("%s.%s", module, name);
        free(module);
        code->body.name = xstrdup(strrchr(code->name, '.') + 1);
        /* From 3.13, such a frame checks what a class's __init__ returns. */
        code->is_scaffolding = strcmp(file, "__init__") == 0;
    }
    free(own_module);
    free(name);
    return code->name != NULL;
}

static void set_table(const struct cpython_interpreter *interpreter, struct cpython_code *code,
                      const uint8_t *table, size_t size)
{
    code->lines =
        line_table_decode(interpreter->version->minor, table, size, (int32_t)code->body.first_line);
    if (size)
        memcpy(arraddnptr(code->body.table, size), table, size);
}

struct string_contents {
    const uint8_t *bytes;
    size_t size, width;
};

/* Returns where the next description starts, or NULL if this one is cut short. */
static const uint64_t *split_texts(const uint64_t *at, const uint64_t *end,
                                   struct string_contents *texts)
{
    for (size_t i = 0; i < CPYTHON_TEXTS; i++) {
        if (at >= end || (uint32_t)*at > (size_t)(end - at - 1) * sizeof(*at))
            return NULL;
        texts[i] = (struct string_contents){(const uint8_t *)(at + 1), (uint32_t)*at, *at >> 32};
        at += 1 + (texts[i].size + sizeof(*at) - 1) / sizeof(*at);
    }
    return at;
}

static char *decode(struct string_contents text)
{
    return cpython_decode_string(text.bytes, text.size, text.width);
}

bool cpython_code_from_sample(const struct cpython_interpreter *interpreter,
                              const uint64_t frame[CPYTHON_FRAME_WORDS], const uint64_t *words,
                              size_t word_count, struct cpython_code *code)
{
    const uint64_t *end = words + word_count, *found = NULL;
    size_t described = words[0] >> CPYTHON_DESCRIPTIONS_SHIFT;
    struct string_contents texts[CPYTHON_TEXTS];
    for (const uint64_t *at = described < word_count ? end - described : end; !found;) {
        const uint64_t *next = end - at > 2 ? split_texts(at + 2, end, texts) : NULL;
        if (!next)
            return false;
        if (at[0] == (frame[CPYTHON_POSITION] & ~CPYTHON_INDEX_MASK))
            found = at;
        at = next;
    }

    char *key = decode(texts[CPYTHON_TEXT_KEY]);
    char *module = key && strcmp(key, "__name__") == 0
                       ? decode(texts[CPYTHON_TEXT_VALUE])
                       : cpython_read_global(interpreter, frame[CPYTHON_GLOBALS], "__name__");
    free(key);
    *code = (struct cpython_code){.body.first_line = (uint32_t)found[1]};
    set_table(interpreter, code, texts[CPYTHON_TEXT_LINES].bytes, texts[CPYTHON_TEXT_LINES].size);
    if (set_names(code, module, decode(texts[CPYTHON_TEXT_NAME]), decode(texts[CPYTHON_TEXT_FILE])))
        return true;
    cpython_code_clear(code);
    return false;
}

static bool read_parts(const struct cpython_interpreter *interpreter, uint64_t globals,
                       const uint64_t parts[PART_COUNT], struct cpython_code *code)
{
    size_t size;
    uint8_t *table = cpython_read_bytes(interpreter, parts[PART_LINES], &size);
    if (table)
        set_table(interpreter, code, table, size);
    free(table);
    return set_names(code, cpython_read_global(interpreter, globals, "__name__"),
                     cpython_read_string(interpreter, parts[PART_NAME]),
                     cpython_read_string(interpreter, parts[PART_FILE]));
}

bool cpython_code_read(const struct cpython_interpreter *interpreter,
                       const uint64_t frame[CPYTHON_FRAME_WORDS], struct cpython_code *code)
{
    struct cpython_walk walk = cpython_walk_of(interpreter);
    const struct cpython_layout *layout = &walk.process.layout;
    *code = (struct cpython_code){0};
    if (!cpython_read_block(&walk, frame[CPYTHON_CODE], &walk.code_block, layout->code_bytes))
        return false;
    uint64_t parts[PART_COUNT] = {
        [PART_NAME] = cpython_field(&walk.code_block, layout->code_name),
        [PART_FILE] = cpython_field(&walk.code_block, layout->code_file),
        [PART_LINES] = cpython_field(&walk.code_block, layout->code_lines),
    };
    code->body.first_line = (uint32_t)cpython_field(&walk.code_block, layout->code_first_line);

    /* The fingerprint is checked before and after, because the process runs on as we read. */
    for (unsigned missing = 0; missing < 1 << PART_COUNT; missing++) {
        if (!has_fingerprint(interpreter, frame, parts, missing))
            continue;
        if (cpython_has_type(interpreter, parts[PART_LINES], "bytes") &&
            read_parts(interpreter, frame[CPYTHON_GLOBALS], parts, code) &&
            has_fingerprint(interpreter, frame, parts, missing))
            return true;
        break;
    }
    cpython_code_clear(code);
    return false;
}

/*
 * A class's body is freed as soon as it has run. It keeps its fingerprint, while its constants and
 * names make way for others. But its count of references is then 0, or the allocator's link to the
 * next free block. Free-threaded builds have a longer header, and free code only when they collect.
 */
static bool is_freed(const struct cpython_interpreter *interpreter, uint64_t code)
{
    enum {
        PLAIN_HEADER = 16,
        LOWEST_HEAP_ADDRESS = 4 << 20
    };
    uint64_t references = cpython_read_word(interpreter, code);
    return !cpython_has_type(interpreter, code, "code") ||
           (interpreter->version->layout.object_size == PLAIN_HEADER &&
            (references == 0 || references >= LOWEST_HEAP_ADDRESS));
}

void cpython_code_complete(const struct cpython_interpreter *interpreter,
                           const uint64_t frame[CPYTHON_FRAME_WORDS], struct cpython_code *code)
{
    const uint64_t none[PART_COUNT] = {0};
    if (!has_fingerprint(interpreter, frame, none, 0))
        return;
    cpython_body_read(interpreter, frame[CPYTHON_CODE], &code->body);
    if (!has_fingerprint(interpreter, frame, none, 0) || is_freed(interpreter, frame[CPYTHON_CODE]))
        cpython_body_shorten(&code->body);
}

void cpython_code_clear(struct cpython_code *code)
{
    cpython_body_clear(&code->body);
    free(code->name);
    free(code->file);
    arrfree(code->lines);
    *code = (struct cpython_code){0};
}
