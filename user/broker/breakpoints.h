/* The hardware breakpoints by which calls are counted. They write nothing to the target. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* A perf event on one thread, which starts disabled and is not inherited. */
int breakpoints_open(int tid, uint64_t address, struct error *err);

/* How many nanoseconds a hit takes here, measured on this process; -1 if there are none. */
int breakpoints_measure_cost(struct error *err);
