/* Tells the kernel where each process's interpreter is, and puts Python frames into stacks. */
#pragma once

#include "capture/recorder/batch.h"
#include "cpython.h"
#include "process/table.h"

struct python_frames;

/* `map` is the kernel's map of interpreters and stays the caller's. -1 if there is none. */
struct python_frames *python_frames_new(int map, struct process_table *processes,
                                        bool with_library_text);

/* Call it while the modules still exist. Accepts NULL. */
void python_frames_free(struct python_frames *python);

/* Looks for interpreters that have been mapped since, so that first samples have their frames. */
void python_frames_follow(struct python_frames *python);

void python_frames_forget(struct python_frames *python, const struct process *process);

/* One thread's stack, innermost first. */
struct python_stack {
    const struct native_frame *frames;
    size_t count;
    const uint64_t *words; /* the interpreter's */
    size_t word_count;
};

/*
 * Call it for every sample, when the sites of `stack->frames` are the last of `batch`, and the
 * sample's `cut` is set. Puts the Python frames among them, and updates `sample`.
 */
void python_frames_merge(struct python_frames *python, struct process *process,
                         const struct python_stack *stack, struct batch *batch,
                         struct batch_sample *sample);

/* Whether a stack is in Python code, and was taken before its interpreter had been found. */
bool python_frames_are_missing(const struct site *sites, size_t count);

struct python_thread {
    int tid;
    uint64_t since_ns; /* a time since which it has been in its state */
    bool may_run;      /* see cpython_walk_running() */
};

/*
 * Fills `words` as the kernel would, for a thread that has these native frames, and returns how
 * many there are. They hold only if the thread has not run in the meantime. `count` may be 0.
 */
size_t python_frames_read(struct python_frames *python, struct process *process,
                          struct python_thread thread, const struct native_frame *frames,
                          size_t count, uint64_t words[MAX_CPYTHON_WORDS]);

/* Call it once an interval, before any process is forgotten. Adds notes to `batch`. */
void python_frames_turn(struct python_frames *python, struct batch *batch);
