/* Limits what a process that parses untrusted input could do if that input took it over. */
#pragma once

#include "base/error.h"

enum {
    MAY_USE_NETWORK = 1,
    MAY_FORK = 2,
};

/*
 * From now on, this process and those it forks cannot run programs, or signal or write to other
 * processes; such calls fail with ENOSYS. Call it before starting threads. Fails, and leaves the
 * process usable, where the kernel takes no seccomp filter.
 */
int confine(unsigned allowances, struct error *err);
