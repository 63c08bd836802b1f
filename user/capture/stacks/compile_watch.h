/*
 * Lists what Numba compiles in processes that have no hook. Once a sample shows a compile, this
 * looks at the process's frames often, to see whose it is. Samples then give each its time.
 */
#pragma once

#include "capture/recorder/batch.h"
#include "process/table.h"

struct compile_watch;

struct compile_watch *compile_watch_new(unsigned hz);

/* Each of these accepts NULL. */
void compile_watch_free(struct compile_watch *watch);

/* Call it for each sample as it arrives, with its sites. */
void compile_watch_meet(struct compile_watch *watch, struct process *process,
                        const struct batch_sample *sample, const struct site *sites);

/* Looks at those that were met. Returns how soon to read samples again, in nanoseconds. */
uint64_t compile_watch_poll(struct compile_watch *watch);

/* Once an interval, when the batch has all its samples: adds the compiles that have ended. */
void compile_watch_turn(struct compile_watch *watch, struct batch *batch);
