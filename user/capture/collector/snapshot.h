/*
 * Takes one stack of every thread, without stopping any. A thread that is off its CPU is unwound
 * where it lies, and the stack counts if the thread has not run by the next listing. Any other
 * thread must run or switch, and the sampler then sends its stack.
 */
#pragma once

#include "capture/collector/thread_list.h"
#include "capture/collector/waits.h"

struct snapshot;

struct snapshot_source {
    struct thread_source threads;
    bool has_samples; /* reduced mode may have no perf events */

    /*
     * Reads the stack of a thread that was so at `time_ns`. If no register is known, it has
     * Python's frames alone. It stays valid until the next call.
     */
    void (*unwind)(void *context, const struct thread_record *thread, uint64_t time_ns,
                   struct wait_stack *stack);
    void *context;
};

struct snapshot *snapshot_new(const struct snapshot_source *source);
void snapshot_free(struct snapshot *snapshot);

/* Whether a sample of that thread would be of use. */
bool snapshot_wants(struct snapshot *snapshot, int tid);

/* A stack that the sampler took. `cause` is that of a wait that began there, or else WAIT_CPU. */
void snapshot_offer(struct snapshot *snapshot, const struct wait_stack *stack, int cause);

/* Does one round. Returns false when there is nothing more to be had. */
bool snapshot_advance(struct snapshot *snapshot);

/* Adds a sample for each stack to `batch`, and returns the threads, for the caller to free. */
struct thread_status *snapshot_finish(struct snapshot *snapshot, struct batch *batch);
