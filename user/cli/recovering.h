/* The wait for line recovery at the end of a capture. */
#pragma once

#include "capture/recovery/recovery.h"

/*
 * Returns when the hot functions have been compiled, or at the next Ctrl-C. SIGTERM, SIGHUP or
 * `stop_signal` end the wait even if they came earlier. All four must be blocked. If it takes long,
 * shows meanwhile the functions in the recording that is open at `recording`, unless that is -1.
 */
void cli_recover_lines(struct recovery *recovery, int stop_signal, int recording,
                       bool shows_progress);
