/* Perf events, and the records of fork, exec, exit and mmap that the kernel writes beside them. */
#pragma once

#include "base/error.h"
#include "process/table.h"

struct events;

struct events *events_new(struct process_table *processes, struct error *err);
void events_free(struct events *events);

/* Takes over the perf event `fd`, and starts it. */
int events_add(struct events *events, int fd, struct error *err);

/* Reads the last records of one that was added, and closes it. */
void events_remove(struct events *events, int fd);

/* Readable when records are waiting. */
int events_fd(const struct events *events);

/* Makes sure that the table of processes has heard of everything up to `time_ns`. */
void events_catch_up(struct events *events, uint64_t time_ns);

/* How often the kernel has slowed the sampling because it took too long. */
uint64_t events_throttles(const struct events *events);
