/* Tells the waits of threads that have no work from the waits that hold a program up. */
#pragma once

#include "report/analysis/traces.h"

/* By thread: whether it did next to nothing but wait on a lock. The caller frees it. */
bool *idle_find_parked(const struct profile *profile);

/* Whether `sample`, one of the trace's, is a wait for work. */
bool wait_is_idle(const struct profile *profile, const bool *parked, const struct trace *trace,
                  const struct sample_row *sample);
