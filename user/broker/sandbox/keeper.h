/*
 * The keeper is a child of the broker and the first process of the sandbox's PID namespace, so the
 * kernel kills all that is in there when it ends. It starts the helper and enforces its limits.
 */
#pragma once

#include "base/error.h"
#include "base/packet.h"

/* Returns the keeper's pidfd at once: all that can block or take time happens in the keeper. */
int sandbox_keeper_start(int pid, const struct descriptors *passed, struct error *err);
