/* Makes the Python programs that `run` launches emit line tables, with nothing installed. */
#pragma once

#include "base/error.h"

struct numba_hook;

/* Writes the hook to a temporary directory of the current user's. */
struct numba_hook *numba_hook_create(struct error *err);

/* Changes this process's environment so that the programs it executes load the hook. */
void numba_hook_set_environment(const struct numba_hook *hook);

/* Passes on each note that the launched programs left, such as a Numba that defeated the hook. */
void numba_hook_read_notes(const struct numba_hook *hook,
                           void (*note)(void *context, const char *code, const char *message),
                           void *context);

/* A launched program waits a little before it exits, while this descriptor is locked by flock(). */
int numba_hook_exit_gate(const struct numba_hook *hook);

/* Open for reading: see capture/recorder/compile_log.h. */
int numba_hook_compile_log(const struct numba_hook *hook);

/* Removes the directory. Accepts NULL. */
void numba_hook_free(struct numba_hook *hook);
