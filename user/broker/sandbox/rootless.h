/* Lets an ordinary user build the sandbox for a process of their own, in a user namespace. */
#pragma once

#include "broker/sandbox/target.h"

bool sandbox_is_rootless(void);

/*
 * Returns in a child that is the first process of a new PID namespace and may mount, while the
 * caller stays behind and ends with it. `target` must have been read, which the child could not do.
 */
int sandbox_rootless_enter(struct sandbox_target *target, struct error *err);
