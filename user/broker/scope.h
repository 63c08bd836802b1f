/* The processes that a scope chooses. */
#pragma once

#include "broker/protocol.h"

/* The chosen ones with their descendants, less jitline itself if it is one. Free with arrfree(). */
int *scope_processes(const struct scope *scope);
