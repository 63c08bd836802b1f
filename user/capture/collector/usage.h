/* Each chosen process's memory, and the bytes that it reads and writes. */
#pragma once

#include "capture/recorder/batch.h"
#include "process/table.h"
#include "wait_records.h"

struct usage_meter;

/* `threads_link` is the BPF iterator over the targets' threads. Counting starts now. */
struct usage_meter *usage_new(int threads_link, struct process_table *processes);
void usage_free(struct usage_meter *usage);

void usage_thread_exited(struct usage_meter *usage, const struct usage_record *record);

/* Adds a row for each process that the recording knows of. */
void usage_flush(struct usage_meter *usage, struct batch *batch);
