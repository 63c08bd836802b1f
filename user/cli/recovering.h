/* The wait for line recovery, and for the trial of cures, at the end of a capture. */
#pragma once

#include "capture/recovery/recovery.h"

struct recovery_wait {
    int stop_signal;
    int recording; /* if the wait is long, its report by function is printed, once; or -1 */
    bool shows_progress;
};

/*
 * Returns true once no work is left, or false at the next Ctrl-C. SIGTERM, SIGHUP or `stop_signal`
 * end the wait even if they came earlier. All four must be blocked.
 */
bool cli_await_recovery(struct recovery *recovery, struct recovery_wait *wait);
