/* The processes that a command line names. */
#pragma once

#include "broker/protocol.h"

/* Adds "PID[,PID...]" to `scope`. A thread's id stands for its process. Returns 0 or an exit
 * status. */
int target_parse_pids(struct scope *scope, const char *command, const char *list);

/* A title for the recording, for the caller to free. */
char *target_title(const struct scope *scope);
