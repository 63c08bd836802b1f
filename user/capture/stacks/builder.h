/*
 * Makes the sites of a stack. It finishes what the kernel only copied, ties each address to its
 * module while the process lives, and puts Python's frames among the native ones.
 */
#pragma once

#include "capture/recovery/recovery.h"
#include "capture/stacks/compile_watch.h"
#include "capture/stacks/python_frames.h"
#include "capture/stacks/thread_names.h"
#include "capture/stacks/unwind.h"
#include "thread_records.h"

struct stack_builder;

/* What these point to must outlive the builder. */
struct stack_builder_parts {
    struct process_table *processes;
    struct python_frames *python;
    struct thread_names *names;
    struct compile_watch *compiles; /* may be NULL */
    struct recovery *recovery;
    uint64_t copied_bytes;    /* the most that a copy of a stack holds */
    bool reads_python_itself; /* for samples that come without the interpreter's words */
    bool is_launched;
};

struct stack_builder *stack_builder_new(const struct stack_builder_parts *parts);
void stack_builder_free(struct stack_builder *builder);

/* A page of the copy that belongs to a sample yet to come. */
void stack_builder_add_page(struct stack_builder *builder, const struct stack_page_record *page);

/* A sample as the kernel sent it. */
struct raw_sample {
    const struct sample_record *record;
    const uint64_t *words;
    struct process *process;
    struct unwind_listener listener; /* for when the stack is a copy */
};

/*
 * These two append a stack's sites to `batch`, and return its sample without a kind or amounts.
 * The second is for a thread that is off its CPU: its stack holds still, so it is read where it is.
 */
struct batch_sample stack_builder_of_sample(struct stack_builder *builder, struct batch *batch,
                                            const struct raw_sample *raw);
struct batch_sample stack_builder_of_thread(struct stack_builder *builder, struct batch *batch,
                                            const struct thread_record *thread, uint64_t time_ns);

/* Once the batch has all its samples: adds their processes, and what JITs have named since. */
void stack_builder_complete(struct stack_builder *builder, struct batch *batch);

/* The Python code and JIT objects that were first met since the last call. Free with arrfree(). */
struct module **stack_builder_take_met(struct stack_builder *builder);
