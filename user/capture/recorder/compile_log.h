/* Reads what the hook of `run` says that Numba compiled: see jitline/compile_log.py. */
#pragma once

#include "capture/recorder/batch.h"

struct compile_log;

/* `fd` stays the caller's. The launched programs may have written anything there. */
struct compile_log *compile_log_new(int fd);

/* Accepts NULL. */
void compile_log_free(struct compile_log *log);

/* Adds what was written since to the batch, once that or an earlier one has the process. */
void compile_log_read(struct compile_log *log, struct batch *batch);
