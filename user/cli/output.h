/* Where a report goes: a stream, or a private file that takes its name only once it is whole. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/error.h"
#include "report/report.h"

struct output {
    FILE *stream;
    const char *path; /* NULL for standard output */
    pid_t renamer;    /* keeps our rights to the directory; 0 if `path` is written directly */
    int verdict;      /* a byte there has the renamer put the file in place */
};

/* `path` may be NULL or "-". Refuses a recording, and a symbolic link. */
int output_open(struct output *output, const char *path, struct error *err);

/* Closes it, and reports any write that failed. Unless all is well, `path` stays as it was. */
int output_close(struct output *output, bool is_whole, struct error *err);

/* Flushes `stream`, and reports any write that failed. */
int output_check(FILE *stream, const char *name, struct error *err);

/* Sets the colour and the width, if `out` is a terminal. */
void output_suit_terminal(struct report_options *options, FILE *out);
