/* A process's command line as a recording keeps it. Recordings are shared, and passwords are not.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define LONGEST_COMMAND 1024
#define HELPER_NAME "[jitline helper]" /* stands for the code of recovery's helpers */

enum arguments {
    ARGUMENTS_NONE,   /* the program, and its script or module */
    ARGUMENTS_MASKED, /* all but what looks like a credential, and code that is given as text */
    ARGUMENTS_ALL,
};

bool arguments_named(const char *name, enum arguments *arguments);

/* `words` ends with NULL. One line of at most LONGEST_COMMAND bytes, for the caller to free. */
char *command_line_of_words(char *const *words, enum arguments arguments);

/* The same from the contents of /proc/PID/cmdline, which a NUL must follow. NULL if it is empty. */
char *command_line_of_file(const char *contents, size_t size, enum arguments arguments);

/*
 * What an interpreter runs, from a line that was made above with any `arguments`: "app.py",
 * "-m pytest", "-c" or "[resource tracker]". For the caller to free; NULL for other programs.
 */
char *command_line_subject(const char *line);
