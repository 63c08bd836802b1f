/* What to call a process, from the command that a recording has for it. */
#pragma once

#include "profile/types.h"

#define OWN_NAME "jitline" /* of all our processes */

/*
 * The same for every process of one program: "cc1", "gunicorn", "python -m pytest",
 * "python jobs/load.py". For the caller to free, as are the next.
 */
char *program_name(const char *command);

/* A command to show. Of a title, that is the part which does not change as its process works. */
char *command_label(const char *command);

/* The same of its title, if that tells its role, as in "nginx: worker process"; else its command.
 */
char *process_label(const struct process_row *process);
