/*
 * Counts the calls of hot functions with hardware breakpoints. It chooses the functions, and hands
 * each its thread's samples. See docs/internals/counting-calls.md.
 */
#pragma once

#include "capture/calls/sightings.h"
#include "profile/writer.h"

struct call_counter;

/* What the counter asks about code. Addresses are the module's own. */
struct call_namer {
    /* The start of the function that holds `site`, if its calls are of interest; else 0. */
    uint64_t (*find_entry)(void *context, struct site site);
    /* The location of such a start, and where its prologue ends; 0 if more than calls lead there.
     */
    uint32_t (*locate_entry)(void *context, struct site entry, uint64_t *prologue_end);
    /* The start of the instruction that a stack has as `caller`, if it calls `entry` directly. */
    uint64_t (*find_call)(void *context, struct site caller, uint64_t entry);
    void *context;
};

struct call_counter *call_counter_new(struct broker *broker, struct writer *writer,
                                      const struct call_namer *namer, unsigned hz);

/* Takes in the samples, and moves the breakpoints. */
void call_counter_follow(struct call_counter *counter, const struct sightings *sightings);

/* Tells of a thread's row in the recording. */
void call_counter_meet_thread(struct call_counter *counter, uint32_t process, int tid, uint32_t id);

/* Adds rows to the latest interval, which began at `start_ns` on the monotonic clock. */
void call_counter_write(struct call_counter *counter, uint64_t start_ns);

/* Removes the breakpoints and writes what is left. Accepts NULL. */
void call_counter_finish(struct call_counter *counter);
