/* Each process's memory, the bytes that it reads and writes, and its blocked time. */
#pragma once

#include "capture/recorder/batch.h"
#include "process/table.h"
#include "wait_records.h"

struct usage_meter;

/* The targets' living threads, in an order that stays the same. Free with free(). */
struct usage_record *usage_list_threads(int threads_link, size_t *count);

/*
 * `threads_link` is the BPF iterator over the targets' threads. Counting starts now. Listing the
 * threads is also how the kernel meets those that are not switched, so it is done even without
 * `counts_bytes`, which leaves memory and bytes unknown.
 */
struct usage_meter *usage_new(int threads_link, struct process_table *processes, bool counts_bytes);
void usage_free(struct usage_meter *usage);

void usage_thread_exited(struct usage_meter *usage, const struct usage_record *record);

/* -1 makes this interval's unknown. */
void usage_add_blocked(struct usage_meter *usage, const struct process *process, int64_t ns);

/* Adds a row for each process that the recording knows of. */
void usage_flush(struct usage_meter *usage, struct batch *batch);
