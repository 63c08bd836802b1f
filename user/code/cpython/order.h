/* Decides which native frame runs each Python frame. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "cpython.h"

#define MAX_CPYTHON_FRAMES (MAX_CPYTHON_WORDS / CPYTHON_FRAME_WORDS)

enum native_part {
    PART_OF_OTHER,
    PART_OF_INTERPRETER,
    PART_OF_LOOP, /* the evaluation loop */
};

/* Innermost first. */
struct native_stack {
    const struct native_frame *frames;
    const enum native_part *parts;
    size_t count;
    bool is_whole;
};

struct placed_frame {
    const uint64_t *words;
    size_t runner; /* the native frame that it is just inside; their count if that was cut off */
};

/*
 * Reads a sample's interpreter words. Fills `frames`, innermost first, and returns their count,
 * which is 0 if the sample fell while a frame was being linked.
 */
size_t cpython_place_frames(const uint64_t *words, size_t word_count, bool has_anchors,
                            const struct native_stack *native,
                            struct placed_frame frames[MAX_CPYTHON_FRAMES]);
