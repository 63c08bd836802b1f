#include "cli/selection.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/containers.h"
#include "cli/cli.h"
#include "profile/series.h"
#include "report/history/trim.h"

void selection_print_help(void)
{
    puts("\nCharging\n"
         "  --mine GLOB              count this package, path or binary as your own code\n"
         "  --no-roll-up             charge the innermost frame, whoever wrote it\n"
         "  --no-skid-correction     charge the instruction at which the sample arrived\n"
         "  --interpreter-frames     show the interpreter's own C frames");
    selection_print_filters();
}

void selection_print_filters(void)
{
    puts("\nFilters. A sample must pass each kind; repeat one to allow more values.\n"
         "  -p, --pid PID[,PID...]\n"
         "  --thread TID_OR_NAME\n"
         "  --container NAME_OR_ID\n"
         "  --function GLOB          stacks that have such a function\n"
         "  --file GLOB              stacks that have a frame in such a source file or binary\n"
         "  --category NAME[,NAME]   numba, dispatch, compile, interpreter or native\n"
         "  --since TIME             a duration from the start (30, 1.5m), HH:MM, or RFC 3339\n"
         "  --until TIME\n"
         "  --last DURATION          the end of the recording, or what came before --until");
}

static int add_pids(const char *command, struct query *query, const char *list)
{
    for (const char *at = list;;) {
        char *end;
        long pid = strtol(at, &end, 10);
        if (end == at || pid < 0 || pid > INT32_MAX || (*end && *end != ','))
            return cli_usage_error(command, "--pid takes process ids, not '%s'", list);
        arrput(query->pids, (int32_t)pid);
        if (!*end)
            return GO_ON;
        at = end + 1;
    }
}

static int add_categories(const char *command, struct query *query, const char *list)
{
    for (const char *at = list;; at++) {
        size_t length = strcspn(at, ","), i = 0;
        while (i < CATEGORY_COUNT &&
               (strncmp(category_names[i], at, length) != 0 || category_names[i][length]))
            i++;
        if (i == CATEGORY_COUNT)
            return cli_usage_error(command,
                                   "unknown category '%.*s': choose numba, dispatch, compile, "
                                   "interpreter or native",
                                   (int)length, at);
        query->categories |= 1U << i;
        at += length;
        if (!*at)
            return GO_ON;
    }
}

static int set_moment(const char *command, struct moment *moment, const char *text)
{
    if (moment_parse(text, moment))
        return GO_ON;
    return cli_usage_error(command,
                           "'%s' is not a time: give a duration such as 1.5m, a time of day such "
                           "as 03:00, or both date and time as in 2025-01-31T03:00:00Z",
                           text);
}

static int set_start(const char *command, struct moment *start, bool is_last, const char *text)
{
    if (start->kind != MOMENT_NONE && (start->kind == MOMENT_LAST) != is_last)
        return cli_usage_error(command, "give --since or --last, not both");
    if (!is_last)
        return set_moment(command, start, text);
    if (!moment_parse(text, start) || start->kind != MOMENT_OFFSET || !start->ns)
        return cli_usage_error(command, "--last takes a duration such as 10m, not '%s'", text);
    start->kind = MOMENT_LAST;
    return GO_ON;
}

int selection_take(struct selection *selection, const char *command, int option, char **argv)
{
    struct query *query = &selection->query;
    switch (option) {
    case 'p':
        return add_pids(command, query, optarg);
    case OPTION_THREAD:
        arrput(query->threads, optarg);
        return GO_ON;
    case OPTION_CONTAINER:
        arrput(query->containers, optarg);
        return GO_ON;
    case OPTION_FUNCTION:
        arrput(query->functions, optarg);
        return GO_ON;
    case OPTION_FILE:
        arrput(query->files, optarg);
        return GO_ON;
    case OPTION_CATEGORY:
        return add_categories(command, query, optarg);
    case OPTION_SINCE:
    case OPTION_LAST:
        return set_start(command, &selection->since, option == OPTION_LAST, optarg);
    case OPTION_UNTIL:
        return set_moment(command, &selection->until, optarg);
    case OPTION_MINE:
        arrput(query->mine, optarg);
        return GO_ON;
    case OPTION_NO_ROLL_UP:
        query->no_roll_up = true;
        return GO_ON;
    case OPTION_NO_SKID_CORRECTION:
        query->no_skid_correction = true;
        return GO_ON;
    case OPTION_INTERPRETER_FRAMES:
        query->interpreter_frames = true;
        return GO_ON;
    default:
        return cli_bad_option(command, option, argv);
    }
}

int selection_check(const struct selection *selection, const char *command)
{
    if (moments_are_reversed(selection->since, selection->until))
        return cli_usage_error(command, "--since is later than --until");
    return GO_ON;
}

int parse_percent(const char *command, const char *option, const char *text, double *percent)
{
    char *end;
    *percent = strtod(text, &end);
    if (end == text || (*end && strcmp(end, "%") != 0) || !isfinite(*percent) || *percent < 0)
        return cli_usage_error(command, "%s takes a percentage such as 5, not '%s'", option, text);
    return GO_ON;
}

int parse_limit(const char *command, const char *text, size_t *limit)
{
    char *end;
    long count = strtol(text, &end, 10);
    if (*end || count < 1)
        return cli_usage_error(command, "--limit takes a count from 1 up, not '%s'", text);
    *limit = (size_t)count;
    return GO_ON;
}

int input_open(struct input *input, const char *path, struct error *err)
{
    *input = (struct input){.fd = profile_open(path, err)};
    if (input->fd < 0)
        return -1;
    input->series = series_open(input->fd, path, err);
    if (input->series)
        return 0;
    close(input->fd);
    input->fd = -1;
    return -1;
}

void input_close(struct input *input)
{
    series_close(input->series);
    close(input->fd);
}

struct profile *selection_load(const struct selection *selection, const struct input *input,
                               struct query *query, struct error *err)
{
    *query = query_copy(&selection->query);
    struct profile *profile =
        moment_load(input->series, query, selection->since, selection->until, err);
    if (profile)
        trim_recall(profile, query);
    return profile;
}
