/* What `report`, `diff` and `trim` share: the options that choose samples, and loading those
 * samples. */
#pragma once

#include <getopt.h>

#include "report/analysis/moment.h"

/* What the functions that read options return in place of an exit status. */
enum {
    GO_ON = -1
};

enum {
    OPTION_THREAD = 256,
    OPTION_CONTAINER,
    OPTION_FUNCTION,
    OPTION_FILE,
    OPTION_CATEGORY,
    OPTION_SINCE,
    OPTION_UNTIL,
    OPTION_LAST,
    OPTION_MINE,
    OPTION_NO_ROLL_UP,
    OPTION_NO_SKID_CORRECTION,
    OPTION_INTERPRETER_FRAMES,
    OPTION_AFTER_SELECTION,
};

/* Rows for getopt_long(), whose short options must include "p:". */
/* clang-format off */
#define FILTER_OPTIONS \
    {"pid", required_argument, NULL, 'p'}, \
    {"thread", required_argument, NULL, OPTION_THREAD}, \
    {"container", required_argument, NULL, OPTION_CONTAINER}, \
    {"function", required_argument, NULL, OPTION_FUNCTION}, \
    {"file", required_argument, NULL, OPTION_FILE}, \
    {"category", required_argument, NULL, OPTION_CATEGORY}, \
    {"since", required_argument, NULL, OPTION_SINCE}, \
    {"until", required_argument, NULL, OPTION_UNTIL}, \
    {"last", required_argument, NULL, OPTION_LAST}
#define SELECTION_OPTIONS \
    FILTER_OPTIONS, \
    {"mine", required_argument, NULL, OPTION_MINE}, \
    {"no-roll-up", no_argument, NULL, OPTION_NO_ROLL_UP}, \
    {"no-skid-correction", no_argument, NULL, OPTION_NO_SKID_CORRECTION}, \
    {"interpreter-frames", no_argument, NULL, OPTION_INTERPRETER_FRAMES}
/* clang-format on */

struct selection {
    struct query query;         /* without its range of time, which depends on the recording */
    struct moment since, until; /* --last is a kind of `since` */
};

/* The first includes the second. */
void selection_print_help(void);
void selection_print_filters(void);

/* Takes what getopt_long() returned, and complains of any option that is not one of the above. */
int selection_take(struct selection *selection, const char *command, int option, char **argv);

/* After the last option. */
int selection_check(const struct selection *selection, const char *command);

int parse_percent(const char *command, const char *option, const char *text, double *percent);
int parse_limit(const char *command, const char *text, size_t *limit);

/* A file or directory that is open but not yet parsed, so that rights can be dropped in between. */
struct input {
    int fd;
    struct series *series;
};

int input_open(struct input *input, const char *path, struct error *err);
void input_close(struct input *input);

/* Also gives the query for this recording, which the caller clears even on failure. */
struct profile *selection_load(const struct selection *selection, const struct input *input,
                               struct query *query, struct error *err);
