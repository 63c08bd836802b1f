/* What the subcommands share. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "base/error.h"
#include "broker/sandbox/confine.h"

#define DEFAULT_RECORDING "profile.jitline"

enum {
    EXIT_USAGE = 2,
    EXIT_REGRESSION = 3,
    EXIT_CANNOT_START = 125,
    EXIT_CANNOT_EXECUTE = 126,
    EXIT_NOT_FOUND = 127,
};

/* One file a subcommand. `argv[0]` is its name. Each returns the exit status. */
int command_run(int argc, char **argv);
int command_record(int argc, char **argv);
int command_dump(int argc, char **argv);
int command_report(int argc, char **argv);
int command_top(int argc, char **argv);
int command_agent(int argc, char **argv);
int command_perf_map(int argc, char **argv);
int command_doctor(int argc, char **argv);
int command_trim(int argc, char **argv);

/* Prints the error and its remedy on stderr, and returns 1. */
int cli_fail(const struct error *err);

/* The same, for what does not end the command. */
void cli_tell(const struct error *news);

/* For a process that is about to parse untrusted input: confine(), or else a warning. */
void cli_confine(unsigned allowances);

/* Prints the complaint and where to find help for `command`, and returns EXIT_USAGE. */
int cli_usage_error(const char *command, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The complaint for getopt_long()'s '?' or ':', with an option string that starts with ':'. */
int cli_bad_option(const char *command, int option, char **argv);
