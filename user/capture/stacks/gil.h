/* Tells a wait for the GIL from a wait for any other lock. */
#pragma once

#include "process/module.h"

struct gil;

struct gil *gil_new(void);
void gil_free(struct gil *gil);

/* `sites` are the stack of a wait for a lock, root first. */
bool gil_is_awaited(struct gil *gil, const struct site *sites, size_t count);
