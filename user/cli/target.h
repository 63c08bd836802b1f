/*
 * TARGET on a command line: -p, -a, --cgroup or --container. A command takes four steps:
 *
 *   target_parse_option()   for each option that target_is_option()
 *   target_is_given()       to complain, or to choose a default with target_choose_all()
 *   target_resolve()        once the broker runs, to fill in the scope
 *   target_default_hz()     unless -F was given
 */
#pragma once

#include <getopt.h>

#include "broker/protocol.h"
#include "process/command_line.h"

struct target {
    int option;       /* the one that chose it; 0 if none has */
    const char *word; /* the argument of --cgroup or --container */
    struct scope scope;
};

enum {
    OPTION_TARGET_CGROUP = 512,
    OPTION_TARGET_CONTAINER,
};

#define TARGET_SHORT_OPTIONS "p:a"
// clang-format off
#define TARGET_LONG_OPTIONS                                                                        \
    {"pid", required_argument, NULL, 'p'},                                                         \
    {"all", no_argument, NULL, 'a'},                                                               \
    {"cgroup", required_argument, NULL, OPTION_TARGET_CGROUP},                                            \
    {"container", required_argument, NULL, OPTION_TARGET_CONTAINER}
// clang-format on

/* The lines of --help for the options above. */
extern const char target_help[];

bool target_is_option(int option);

/* `target` starts zeroed, and keeps `argument`. Returns 0 or an exit status. */
int target_parse_option(struct target *target, const char *command, int option,
                        const char *argument);

bool target_is_given(const struct target *target);
void target_choose_all(struct target *target);

/* Finds the cgroup or container. `broker` is the socket from broker_launch(), and stays open. */
int target_resolve(struct target *target, int broker, struct error *err);

/* 999 for chosen processes, and 99 for anything wider. */
unsigned target_default_hz(const struct target *target);

/* A title for the recording, for the caller to free. */
char *target_title(const struct target *target, enum arguments arguments);

/* Adds "PID[,PID...]" to `scope`. A thread's id stands for its process. Returns 0 or an exit
 * status. */
int target_parse_pids(struct scope *scope, const char *command, const char *list);
