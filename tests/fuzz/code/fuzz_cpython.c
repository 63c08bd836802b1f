/*
 * CPython's threads, frames, code objects, strings, dictionaries and line tables.
 *
 *   | release | words of a sample | memory, which starts with _PyRuntime |
 */
#include <string.h>

#include "base/containers.h"
#include "code/cpython/blocked.h"
#include "code/cpython/code.h"
#include "code/cpython/order.h"
#include "fuzz.h"

enum {
    SAMPLE_WORDS = 16,
    EXAMINED_FRAMES = 4,
    RELEASES = 4, /* later ones differ only in their offsets */
};

enum {
    RUNTIME = MEMORY_BASE,
    INTERPRETER = RUNTIME + 48,
    THREAD = INTERPRETER + 80,
    C_FRAME = THREAD + 184,
    ENTRY_FRAME = C_FRAME + 24,
    FRAME = ENTRY_FRAME + 80,
    CODE = FRAME + 112,
    NAME = CODE + 144,
    FILE_NAME = NAME + 80,
    LINES = FILE_NAME + 80,
    GLOBALS = LINES + 48,
    KEYS = GLOBALS + 40,
    KEY = KEYS + 80,
    VALUE = KEY + 64,
    BYTES_TYPE = VALUE + 64,
    STRING_TYPE = BYTES_TYPE + 40,
    PTHREAD = STRING_TYPE + 40,
};

static void use_code(struct cpython_code *code)
{
    REQUIRE(code->name && code->file);
    use_text(code->name);
    use_text(code->file);
    array_each (run, code->lines) {
        REQUIRE(run == code->lines || run[-1].end < run->end);
        REQUIRE(line_table_find(code->lines, run->end - 1) == run->line);
    }
    cpython_code_clear(code);
}

/* Returns how many frames had a name. */
static size_t examine_words(const struct cpython_interpreter *interpreter, const uint64_t *words,
                            size_t count)
{
    static const struct native_frame natives[] = {
        {0, RUNTIME}, {0, THREAD}, {0, CODE}, {0, GLOBALS}, {0, PTHREAD}};
    static const enum native_part parts[] = {PART_OF_OTHER, PART_OF_LOOP, PART_OF_INTERPRETER,
                                             PART_OF_LOOP, PART_OF_OTHER};
    static struct placed_frame frames[MAX_CPYTHON_FRAMES];
    struct native_stack native = {natives, parts, COUNT_OF(natives), words[0] & 1};
    size_t named = 0, placed = cpython_place_frames(words, count, interpreter->version->minor > 10,
                                                    &native, frames);
    for (size_t i = 0; i < placed && i < EXAMINED_FRAMES; i++) {
        struct cpython_code code;
        REQUIRE(frames[i].runner <= native.count);
        if (cpython_code_from_sample(interpreter, frames[i].words, words, count, &code) ||
            cpython_code_read(interpreter, frames[i].words, &code)) {
            use_code(&code);
            named++;
        }
    }
    return named;
}

static size_t examine(struct input input)
{
    struct cpython_version version;
    cpython_version_by_runtime(input.bytes, input.size, &version);
    REQUIRE(
        cpython_version_by_number(OLDEST_CPYTHON + take_number(&input, 8) % RELEASES, &version));
    uint64_t sample[SAMPLE_WORDS], walked[MAX_CPYTHON_WORDS];
    for (size_t i = 0; i < SAMPLE_WORDS; i++)
        sample[i] = take_number(&input, 8);
    struct cpython_interpreter interpreter = {&version, RUNTIME, memory_of(&input)};
    struct cpython_blocked_thread thread = {RUNTIME, sample[0] & 2};
    struct cpython_thread_state *states = cpython_list_threads(&interpreter);
    size_t agreed = cpython_walk_running(&interpreter, states, thread, 1, walked);
    size_t count = cpython_walk_blocked(&interpreter, states, thread, 1, walked);
    REQUIRE(agreed <= count);
    arrfree(states);
    return examine_words(&interpreter, sample, SAMPLE_WORDS) +
           examine_words(&interpreter, walked, count);
}

void fuzz(struct input input)
{
    examine(input);
}

static struct seed {
    uint64_t release, sample[SAMPLE_WORDS];
    uint8_t memory[PTHREAD - MEMORY_BASE];
} seed;

static void set_bytes(uint64_t address, const void *bytes, size_t size)
{
    memcpy(seed.memory + (address - MEMORY_BASE), bytes, size);
}

static void set(uint64_t address, uint64_t word)
{
    set_bytes(address, &word, sizeof(word));
}

static void set_string(const struct cpython_layout *at, uint64_t object, const char *text)
{
    set(object + at->object_type, STRING_TYPE);
    set(object + at->object_size, strlen(text));
    set(object + at->string_state, (1 | 8 | 16) << at->string_kind_shift);
    set_bytes(object + at->string_ascii_data, text, strlen(text));
}

static void set_type(uint64_t type, const char *name)
{
    set(type + 24, type + 32);
    set_bytes(type + 32, name, strlen(name));
}

static void set_globals(const struct cpython_layout *at, bool is_old)
{
    set(GLOBALS + 32, KEYS);
    set(KEYS + (is_old ? 8 : 9), is_old ? 8 : 3);
    set(KEYS + (is_old ? 32 : 24), 1);
    set(KEYS + (is_old ? 56 : 48), KEY);
    set(KEYS + (is_old ? 64 : 56), VALUE);
    set_string(at, KEY, "__name__");
    set_string(at, VALUE, "pkg");
}

static void set_code(const struct cpython_layout *at)
{
    static const uint8_t table[] = {0xd9, 4, 9, 0xf0, 0x50, 6, 0, 1, 1, 0xf8, 0xe8, 5, 0x80, 3};
    set(CODE + at->code_first_line, 7);
    set(CODE + at->code_name, NAME);
    set(CODE + at->code_file, FILE_NAME);
    set(CODE + at->code_lines, LINES);
    set_string(at, NAME, "first");
    set_string(at, FILE_NAME, "/pkg/__init__.py");
    set(LINES + at->object_type, BYTES_TYPE);
    set(LINES + at->object_size, sizeof(table));
    set_bytes(LINES + at->bytes_data, table, sizeof(table));
}

/* From 3.11, a whole stack ends in the mark of the call that runs it. */
static void set_entry(const struct cpython_layout *at)
{
    const uint8_t is_entry = true, owned_by_c = CPYTHON_OWNED_BY_C;
    if (at->frame_is_entry)
        set_bytes(FRAME + at->frame_is_entry, &is_entry, sizeof(is_entry));
    if (at->frame_owner) {
        set(FRAME + at->frame_previous, ENTRY_FRAME);
        set_bytes(ENTRY_FRAME + at->frame_owner, &owned_by_c, sizeof(owned_by_c));
    }
}

void make_seeds(void)
{
    const uint64_t print = 5ULL << 24, narrow = 1ULL << 32;
    for (unsigned release = 0; release < RELEASES; release++) {
        struct cpython_version version;
        cpython_version_by_number(OLDEST_CPYTHON + release, &version);
        const struct cpython_layout *at = &version.layout;
        /* A frame, its anchor, and its description, with texts of each width. */
        seed = (struct seed){release,
                             {11ULL << CPYTHON_DESCRIPTIONS_SHIFT, CODE, GLOBALS, print | 1,
                              CPYTHON_ANCHOR | C_FRAME, print, 7, 4 * narrow | 4, 0x1f642,
                              2 * narrow | 4, 0xdc8003b1, narrow | 6, 0x0650f00904d9, narrow | 8,
                              0x5f5f656d616e5f5f, narrow},
                             {0}};
        set(RUNTIME + at->runtime_interpreters, INTERPRETER);
        set(INTERPRETER + at->interpreter_threads, THREAD);
        set(THREAD + at->thread_id, PTHREAD);
        set(THREAD + at->thread_frame, at->cframe_previous ? C_FRAME : FRAME);
        set(C_FRAME + at->cframe_frame, FRAME);
        set(FRAME + at->frame_code, CODE);
        set(FRAME + at->frame_globals, GLOBALS);
        set_entry(at);
        set_code(at);
        set_globals(at, !at->code_instructions);
        set_type(BYTES_TYPE, "bytes");
        set_type(STRING_TYPE, "str");
        REQUIRE(examine((struct input){(const uint8_t *)&seed, sizeof(seed)}) == 2);
        add_seed(&seed, sizeof(seed));
    }
}
