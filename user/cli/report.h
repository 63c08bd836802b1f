/* Reports, for the subcommands that end with one. */
#pragma once

#include <stdio.h>

#include "base/error.h"

/* Prints the summary of a closed recording that is open for reading at `fd`. */
int cli_print_summary_of_fd(int fd, FILE *out, struct error *err);
