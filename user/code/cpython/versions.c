/* test_python_layouts.py holds every figure here against the releases' own headers. */
#include "code/cpython/versions.h"

#include <string.h>

#include "base/containers.h"

#define OBJECTS .object_type = 8, .object_size = 16, .bytes_data = 32, .string_state = 32
#define WIDE_STRINGS .string_ascii_data = 48, .string_other_data = 72, .string_kind_shift = 2
#define LEAN_STRINGS .string_ascii_data = 40, .string_other_data = 56, .string_kind_shift = 2
#define FREE_THREADED_OBJECTS                                                                      \
    .object_type = 24, .object_size = 32, .bytes_data = 48, .string_state = 48,                    \
    .string_ascii_data = 56, .string_other_data = 72

#define BEFORE_3_11                                                                                \
    OBJECTS, WIDE_STRINGS, .runtime_interpreters = 32, .runtime_finaliser = 16,                    \
                           .interpreter_threads = 8, .thread_next = 8, .thread_id = 176,           \
                           .thread_frame = 24, .frame_previous = 24, .frame_code = 32,             \
                           .frame_globals = 48, .code_name = 112, .code_file = 104,                \
                           .code_lines = 120, .code_first_line = 40
#define FRAMES_FROM_3_12                                                                           \
    .frame_previous = 8, .frame_globals = 24, .frame_instruction = 56, .instruction_shift = 1
#define CODE_FROM_3_12                                                                             \
    .code_name = 128, .code_file = 112, .code_lines = 136, .code_first_line = 68, .code_version = 92
#define FREE_THREADED_CODE                                                                         \
    .code_name = 144, .code_file = 128, .code_lines = 152, .code_first_line = 84,                  \
    .code_version = 108

#define FROM_3_14                                                                                  \
    OBJECTS, LEAN_STRINGS, FRAMES_FROM_3_12, CODE_FROM_3_12, .frame_owner = 74,                    \
                                                             .code_instructions = 208
#define FREE_THREADED_FROM_3_14                                                                    \
    FREE_THREADED_OBJECTS, FRAMES_FROM_3_12, FREE_THREADED_CODE,                                   \
        .string_kind_shift = 8, .frame_owner = 78, .frame_copy = 72, .code_copies = 224,           \
        .code_instructions = 232

static const struct {
    unsigned minor;
    bool free_threaded;
    struct cpython_layout layout;
} versions[] = {
    {9, false, {BEFORE_3_11, .frame_instruction = 104, .instruction_shift = 1}},
    {10, false, {BEFORE_3_11, .frame_instruction = 96}},
    {11,
     false,
     {OBJECTS,
      WIDE_STRINGS,
      .runtime_interpreters = 40,
      .runtime_finaliser = 24,
      .interpreter_threads = 16,
      .thread_next = 8,
      .thread_id = 152,
      .thread_frame = 56,
      .cframe_frame = 8,
      .cframe_previous = 16,
      .frame_previous = 48,
      .frame_code = 32,
      .frame_globals = 8,
      .frame_instruction = 56,
      .frame_is_entry = 68,
      .instruction_shift = 1,
      .code_name = 128,
      .code_file = 112,
      .code_lines = 136,
      .code_first_line = 72,
      .code_instructions = 184}},
    {12,
     false,
     {OBJECTS, LEAN_STRINGS, FRAMES_FROM_3_12, CODE_FROM_3_12, .runtime_interpreters = 40,
      .runtime_finaliser = 24, .interpreter_threads = 72, .thread_next = 8, .thread_id = 136,
      .thread_frame = 56, .cframe_previous = 8, .frame_owner = 70, .code_instructions = 192}},
    {13,
     false,
     {OBJECTS, LEAN_STRINGS, FRAMES_FROM_3_12, CODE_FROM_3_12, .frame_owner = 70,
      .code_instructions = 200}},
    {13,
     true,
     {FREE_THREADED_OBJECTS, FRAMES_FROM_3_12, FREE_THREADED_CODE, .string_kind_shift = 2,
      .frame_owner = 70, .code_instructions = 216}},
    {14, false, {FROM_3_14}},
    {14, true, {FREE_THREADED_FROM_3_14}},
    {15, false, {FROM_3_14}},
    {15, true, {FREE_THREADED_FROM_3_14}},
};

static struct cpython_details details_of(unsigned minor, const struct cpython_layout *layout)
{
    /* From 3.13, the binary says where the modules are. */
    static const struct {
        uint16_t modules;
        uint8_t no_operation;
        uint16_t type_keys; /* from the end of the object's header */
    } releases[NEWEST_CPYTHON - OLDEST_CPYTHON + 1] = {{856, 9, 848}, {856, 9, 856}, {888, 9, 856},
                                                       {944, 9, 864}, {0, 30, 864},  {0, 27, 864},
                                                       {0, 25, 872}};
    uint16_t after_size = layout->object_size + 8;
    struct cpython_details details = {
        .code_constants = 56, .code_names = 64, .code_locals = {72, 88, 80}, .code_bytecode = 48};
    if (minor >= 11)
        details = (struct cpython_details){.code_constants = after_size,
                                           .code_names = after_size + 8,
                                           .code_locals = {layout->code_file - 16}};
    details.interpreter_modules = releases[minor - OLDEST_CPYTHON].modules;
    details.no_operation = releases[minor - OLDEST_CPYTHON].no_operation;
    details.tuple_items = after_size + (minor >= 14 ? 8 : 0); /* they then keep their hash */
    details.type_size = layout->object_size + 16;
    details.type_flags = layout->object_size + 152;
    details.type_dictionary_offset = layout->object_size + 272;
    details.type_keys = layout->object_size + releases[minor - OLDEST_CPYTHON].type_keys;
    details.dictionary_values = layout->object_size + 24;
    details.values_items = minor >= 13 ? 8 : 0;
    return details;
}

/* Where _Py_DebugOffsets has each offset. */
enum {
    DESCRIBED_VERSION = 8,
    DESCRIBED_FREE_THREADED = 16,
    DESCRIBED_FINALISER = 32,
    DESCRIBED_INTERPRETERS = 40,
    DESCRIBED_INTERPRETER_NEXT = 64,
    DESCRIBED_INTERPRETER_THREADS = 72,
    DESCRIBED_BYTES = 512, /* enough for all that we use */
    FIRST_DESCRIBED = 13,
};

static const struct description {
    uint16_t thread_next, thread_id, thread_frame;
    uint16_t frame_previous, frame_code, frame_instruction, frame_owner;
    uint16_t code_name, code_instructions;
    uint16_t interpreter_modules;
} descriptions[NEWEST_CPYTHON - FIRST_DESCRIBED + 1] = {
    {168, 192, 184, 232, 240, 248, 264, 296, 344, 88},
    {192, 216, 208, 256, 264, 272, 288, 336, 384, 96},
    {192, 240, 208, 320, 328, 336, 352, 400, 448, 96},
};

static uint16_t end_of_last(const uint16_t *offsets, size_t count)
{
    uint16_t last = 0;
    for (size_t i = 0; i < count; i++)
        last = offsets[i] > last ? offsets[i] : last;
    return (last | 7) + 1;
}

static bool find_version(unsigned minor, bool free_threaded, struct cpython_version *version)
{
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        if (versions[i].minor != minor || versions[i].free_threaded != free_threaded)
            continue;
        *version = (struct cpython_version){minor, free_threaded, versions[i].layout,
                                            details_of(minor, &versions[i].layout)};
        struct cpython_layout *at = &version->layout;
        uint16_t frame[] = {at->frame_instruction, at->frame_is_entry, at->frame_owner};
        uint16_t code[] = {at->code_lines, at->code_copies};
        at->frame_bytes = end_of_last(frame, COUNT_OF(frame));
        at->code_bytes = end_of_last(code, COUNT_OF(code));
        return true;
    }
    return false;
}

bool cpython_version_by_number(unsigned minor, struct cpython_version *version)
{
    return minor < FIRST_DESCRIBED && find_version(minor, false, version);
}

static uint64_t described(const uint8_t *runtime, size_t offset)
{
    uint64_t value;
    memcpy(&value, runtime + offset, sizeof(value));
    return value;
}

static bool take(const uint8_t *runtime, size_t offset, uint16_t *field)
{
    *field = (uint16_t)described(runtime, offset);
    return *field == described(runtime, offset);
}

bool cpython_version_by_runtime(const uint8_t *runtime, size_t size,
                                struct cpython_version *version)
{
    if (size < DESCRIBED_BYTES || memcmp(runtime, "xdebugpy", 8) != 0)
        return false;
    uint64_t release = described(runtime, DESCRIBED_VERSION) >> 16;
    unsigned minor = release & 0xff;
    if (release >> 8 != 3 || minor < FIRST_DESCRIBED ||
        !find_version(minor, described(runtime, DESCRIBED_FREE_THREADED), version))
        return false;

    /* The runtime's own structures change even between the patch releases of a version. */
    const struct description *where = &descriptions[minor - FIRST_DESCRIBED];
    struct cpython_layout *layout = &version->layout;
    return take(runtime, DESCRIBED_INTERPRETERS, &layout->runtime_interpreters) &&
           take(runtime, DESCRIBED_FINALISER, &layout->runtime_finaliser) &&
           take(runtime, DESCRIBED_INTERPRETER_NEXT, &layout->interpreter_next) &&
           take(runtime, DESCRIBED_INTERPRETER_THREADS, &layout->interpreter_threads) &&
           take(runtime, where->interpreter_modules, &version->details.interpreter_modules) &&
           take(runtime, where->thread_next, &layout->thread_next) &&
           take(runtime, where->thread_id, &layout->thread_id) &&
           take(runtime, where->thread_frame, &layout->thread_frame) &&
           described(runtime, where->frame_previous) == layout->frame_previous &&
           described(runtime, where->frame_code) == layout->frame_code &&
           described(runtime, where->frame_instruction) == layout->frame_instruction &&
           described(runtime, where->frame_owner) == layout->frame_owner &&
           described(runtime, where->code_name) == layout->code_name &&
           described(runtime, where->code_instructions) == layout->code_instructions;
}
