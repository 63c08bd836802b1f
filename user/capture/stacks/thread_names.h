/*
 * Gives samples the names that Python has for their threads. A new thread is looked up at once, as
 * it may be brief, and all are looked up again in each interval, as they may be renamed. Both come
 * out of a budget of time, and a thread that it does not reach keeps the kernel's name.
 */
#pragma once

#include "capture/recorder/batch.h"
#include "process/table.h"

struct thread_names;

/* A survey gets a smaller budget. */
struct thread_names *thread_names_new(struct process_table *processes, bool is_survey);
void thread_names_free(struct thread_names *names);

/* Call it for each sample as it arrives, with its sites. */
void thread_names_meet(struct thread_names *names, const struct batch_sample *sample,
                       const struct site *sites);

/* Looks up those that were met. Returns how soon to read samples again, in nanoseconds. */
uint64_t thread_names_poll(struct thread_names *names);

/* Once an interval, when the batch has all its samples: sets their `python_name`. */
void thread_names_turn(struct thread_names *names, struct batch *batch);
