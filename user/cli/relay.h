/*
 * Passes jitline's signals on to the command that it runs, so that each arrives once.
 *
 * A signal that was sent to the process group has reached the command already, but looks just like
 * one that was sent to jitline alone. So a witness stands in the group, and is asked if it got it.
 */
#pragma once

#include <sys/types.h>

struct relay {
    pid_t command, witness;
    int socket;
};

/* All signals must be blocked. `words` are the command's, in this process's own arguments. */
int relay_start(struct relay *relay, pid_t command, char **words);

/* Returns the command's wait status, once it has ended. */
int relay_wait(struct relay *relay);

void relay_end(struct relay *relay);
