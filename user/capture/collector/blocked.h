/* Reads the kernel's clocks of blocked time: see blocked_clock.h. */
#pragma once

#include "blocked_clock.h"
#include "capture/collector/usage.h"

struct blocked_meter;

/* Each process's time goes to `usage`. The arguments must outlive the meter. */
struct blocked_meter *blocked_new(int clocks_fd, struct process_table *processes,
                                  struct usage_meter *usage);
void blocked_free(struct blocked_meter *blocked);

void blocked_program_ended(struct blocked_meter *blocked,
                           const struct blocked_clock_record *record);

/* Leaves out the time until `now_ns`. */
void blocked_skip(struct blocked_meter *blocked, uint64_t now_ns);

/* Ends an interval at `now_ns`. Returns the time of all targets together, or -1 if it is unknown.
 */
int64_t blocked_turn(struct blocked_meter *blocked, uint64_t now_ns, uint64_t interval_ns);
