/* What can be told of a frame without the rest of its stack. */
#pragma once

#include "base/strings.h"
#include "profile/profile.h"

/* Whose code a frame is. */
enum standing {
    STANDING_RUNTIME, /* CPython, NumPy, Numba, the C library and the kernel */
    STANDING_PACKAGE, /* any other installed package or system library */
    STANDING_PROJECT,
};

static inline const struct function_row *frame_function(const struct profile *profile,
                                                        uint32_t frame)
{
    return &profile->functions[profile->frames[frame].function].row;
}

/* Code without a symbol has a name such as "libz.so.1+0x3c40" or "[unknown]". */
static inline bool function_is_unnamed(const struct function_row *function)
{
    return function->name[0] == '[' ||
           (function->kind == KIND_NATIVE && strstr(function->name, "+0x"));
}

/* Where the kernel's frames start in a stack, root first; its depth if there are none. */
static inline size_t frames_kernel_start(const struct profile *profile, const uint32_t *frames,
                                         size_t depth)
{
    while (depth > 0 && frame_function(profile, frames[depth - 1])->kind == KIND_KERNEL)
        depth--;
    return depth;
}

/* A line of a merged function. Its source and number are 0 if it has none. */
struct place {
    uint32_t function, source, line;
};

static inline bool place_equals(struct place a, struct place b)
{
    return a.function == b.function && a.source == b.source && a.line == b.line;
}

static inline struct place place_of_frame(const struct profile *profile, uint32_t frame)
{
    const struct frame_row *row = &profile->frames[frame];
    bool has_line = row->source && row->line;
    return (struct place){profile->functions[row->function].merged, has_line ? row->source : 0,
                          has_line ? row->line : 0};
}
