/* The code objects that have been met in one process, as modules and lines. */
#pragma once

#include "code/cpython/walk.h"
#include "process/table.h"

struct python_code;

/* Unless `with_libraries`, only the user's code gets the clues by which its text is found. */
struct python_code *python_code_new(bool with_libraries);
void python_code_free(struct python_code *known);

enum python_site {
    PYTHON_SITE_FOUND,
    PYTHON_SITE_GONE,   /* the site stands for a frame of which nothing is known */
    PYTHON_SITE_HIDDEN, /* there is no site, as the frame is not one to show */
};

/* One sample's interpreter words, and whose they are. */
struct python_sample {
    struct process *process;
    struct process_table *processes;
    struct cpython_interpreter interpreter;
    const uint64_t *words;
    size_t word_count;
};

/* Sets `*site` to the function and line of a frame's words. */
enum python_site python_code_locate(struct python_code *known, const struct python_sample *sample,
                                    const uint64_t frame[CPYTHON_FRAME_WORDS], struct site *site);

/* Call it once an interval, so that a process which makes code without end costs little memory. */
void python_code_turn(struct python_code *known);
