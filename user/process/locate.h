/* Ties a live address to a binary's or a JIT's code. */
#pragma once

#include "process/process.h"

/* What was at `address` at `time_ns`. `*mapping` is set to NULL if no code was mapped there. */
struct site process_locate(struct process *process, uint64_t address, uint64_t time_ns,
                           const struct mapping **mapping);
