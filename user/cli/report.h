/* Reports, for the subcommands that end with one. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "report/report.h"

/* Prints a view of the recording that is open for reading at `fd`, as of its last commit. */
int cli_print_report_of_fd(int fd, struct report_options *options, FILE *out, struct error *err);
