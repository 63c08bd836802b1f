/* Where a report goes: standard output, or a private file that is not touched until it starts. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"
#include "report/report.h"

struct output {
    FILE *stream;
    const char *path; /* NULL for standard output */
    bool created;     /* and not yet started */
};

/* `path` may be NULL or "-". Refuses the files that are open at `inputs`. */
int output_open(struct output *output, const char *path, const int *inputs, size_t input_count,
                struct error *err);

/* Empties the file and gives it mode 0600. */
int output_start(struct output *output, struct error *err);

/* Closes it, and reports any write that failed. A file that was never started is left as it was. */
int output_close(struct output *output, struct error *err);

/* Flushes `stream`, and reports any write that failed. */
int output_check(FILE *stream, const char *name, struct error *err);

/* Sets the colour and the width, if `out` is a terminal. */
void output_suit_terminal(struct report_options *options, FILE *out);
