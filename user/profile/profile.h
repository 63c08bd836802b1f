/*
 * A recording in memory. Every id in it has been checked, so it can index its array unchecked.
 *
 * Arrays are stb_ds arrays. Those indexed by id have a placeholder at 0, for "none". Strings hold
 * the target's own bytes, and are NULL only where types.h allows it.
 */
#pragma once

#include "base/error.h"
#include "profile/types.h"

struct note {
    const char *code;
    const char *message;
    bool is_slight; /* set by a report: it concerns next to nothing of what is shown */
};

struct function {
    struct function_row row;
    uint32_t merged; /* the first row for the same function: copies and processes add others */
};

struct code {
    struct code_row row;
    struct code_line_row *lines;
    struct obstacle_row *obstacles;
};

struct location {
    struct location_row row;
    uint32_t first_frame; /* in `frames`; frame 0 stands for code that has no name */
    uint32_t frame_count; /* at least 1 */
};

struct stack {
    uint32_t first; /* in `stack_locations` */
    uint32_t depth;
};

struct sample {
    struct sample_row row;
    uint32_t interval;
};

struct usage {
    struct usage_row row;
    uint32_t interval;
};

struct calls {
    struct call_row row;
    uint32_t interval;
};

struct compilation {
    struct compilation_row row;
    uint32_t interval;
};

struct footprint {
    struct footprint_row row;
    uint32_t interval;
    struct holding_row *holdings;
};

struct throttling {
    uint32_t interval;
    uint32_t container;
    uint64_t throttled_ns;
};

struct profile {
    struct capture_row capture; /* `hz` is at least 1 */

    /* By id. */
    struct container_row *containers;
    struct process_row *processes;
    struct thread_row *threads;
    struct source_row *sources;
    struct mapping_row *mappings;
    struct function *functions;
    struct code *codes;
    struct location *locations;
    struct stack *stacks;
    struct interval_row *intervals;

    struct frame_row *frames;
    uint32_t *stack_locations;
    struct sample *samples;
    struct usage *usages;
    struct throttling *throttlings;
    struct calls *calls;
    struct compilation *compilations;
    struct footprint *footprints; /* in order of time */
    struct note *notes;           /* a note's id is one more than its index */
    struct note_subject *note_subjects;

    void **owned; /* what the strings and bytes point to */
};

/* What a thread is called in every view: Python's name for it if known, or else the kernel's. */
static inline const char *thread_name(const struct thread_row *thread)
{
    return thread->python_name ? thread->python_name : thread->name;
}

/* Holds only the placeholders at id 0. */
struct profile *profile_new(void);

/* Sets each function's `merged`, once all of them are there. */
void profile_merge_functions(struct profile *profile);

/* Accepts NULL. */
void profile_free(struct profile *profile);
