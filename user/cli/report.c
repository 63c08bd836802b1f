/* jitline report: prints a recording. */
#include "cli/report.h"

#include <getopt.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/containers.h"
#include "broker/privileges.h"
#include "cli/cli.h"
#include "cli/output.h"
#include "report/moment.h"
#include "report/report.h"

enum {
    NARROWEST_TERMINAL = 40,
    DEFAULT_COLUMNS = 100,
    GO_ON = -1
};

struct request {
    const char *recording, *output;
    const struct format *format;
    struct moment since, until;
    struct report_options options;
};

enum {
    OPTION_VIEW = 256,
    OPTION_FORMAT,
    OPTION_THREAD,
    OPTION_CONTAINER,
    OPTION_FUNCTION,
    OPTION_FILE,
    OPTION_CATEGORY,
    OPTION_SINCE,
    OPTION_UNTIL,
    OPTION_NO_ROLL_UP,
    OPTION_NO_SKID_CORRECTION,
};

static const struct option long_options[] = {
    {"view", required_argument, NULL, OPTION_VIEW},
    {"format", required_argument, NULL, OPTION_FORMAT},
    {"output", required_argument, NULL, 'o'},
    {"pid", required_argument, NULL, 'p'},
    {"thread", required_argument, NULL, OPTION_THREAD},
    {"container", required_argument, NULL, OPTION_CONTAINER},
    {"function", required_argument, NULL, OPTION_FUNCTION},
    {"file", required_argument, NULL, OPTION_FILE},
    {"category", required_argument, NULL, OPTION_CATEGORY},
    {"since", required_argument, NULL, OPTION_SINCE},
    {"until", required_argument, NULL, OPTION_UNTIL},
    {"no-roll-up", no_argument, NULL, OPTION_NO_ROLL_UP},
    {"no-skid-correction", no_argument, NULL, OPTION_NO_SKID_CORRECTION},
    {"help", no_argument, NULL, 'h'},
    {0},
};

static int print_help(void)
{
    puts("Usage: jitline report [FILE] [OPTIONS]\n\n"
         "Prints a recording, by default " DEFAULT_RECORDING ".\n\n"
         "  --view VIEW");
    for (const struct view *view = report_views; view->name; view++)
        printf("      %-21s%s\n", view->name, view->description);
    puts("  --format FORMAT");
    for (const struct format *format = report_formats; format->name; format++)
        printf("      %-21s%s\n", format->name, format->description);
    puts("  -o, --output FILE        write to FILE, whose extension implies the format\n"
         "  --no-roll-up             charge the innermost frame, whoever wrote it\n"
         "  --no-skid-correction     charge the instruction at which the sample arrived\n"
         "  -h, --help               print this\n\n"
         "Filters. A sample must pass each kind; repeat one to allow more values.\n"
         "  -p, --pid PID[,PID...]\n"
         "  --thread TID_OR_NAME\n"
         "  --container NAME_OR_ID\n"
         "  --function GLOB          stacks that have such a function\n"
         "  --file GLOB              stacks that have a frame in such a source file or binary\n"
         "  --category NAME[,NAME]   numba, dispatch, compile, interpreter or native\n"
         "  --since TIME             a duration from the start (30, 1.5m), HH:MM, or RFC 3339\n"
         "  --until TIME");
    return 0;
}

static int add_pids(struct query *query, const char *list)
{
    for (const char *at = list;;) {
        char *end;
        long pid = strtol(at, &end, 10);
        if (end == at || pid < 0 || pid > INT32_MAX || (*end && *end != ','))
            return cli_usage_error("report", "--pid takes process ids, not '%s'", list);
        arrput(query->pids, (int32_t)pid);
        if (!*end)
            return GO_ON;
        at = end + 1;
    }
}

static int add_categories(struct query *query, const char *list)
{
    for (const char *at = list;; at++) {
        size_t length = strcspn(at, ","), i = 0;
        while (i < CATEGORY_COUNT &&
               (strncmp(category_names[i], at, length) != 0 || category_names[i][length]))
            i++;
        if (i == CATEGORY_COUNT)
            return cli_usage_error("report",
                                   "unknown category '%.*s': choose numba, dispatch, compile, "
                                   "interpreter or native",
                                   (int)length, at);
        query->categories |= 1U << i;
        at += length;
        if (!*at)
            return GO_ON;
    }
}

static int set_moment(struct moment *moment, const char *text)
{
    if (moment_parse(text, moment))
        return GO_ON;
    return cli_usage_error("report",
                           "'%s' is not a time: give a duration such as 1.5m, a time of day such "
                           "as 03:00, or both date and time as in 2025-01-31T03:00:00Z",
                           text);
}

/* Returns GO_ON or the exit status. */
static int take_option(struct request *request, int option, char **argv)
{
    struct query *query = &request->options.query;
    switch (option) {
    case OPTION_VIEW:
        request->options.view = report_view_named(optarg);
        return request->options.view ? GO_ON
                                     : cli_usage_error("report", "unknown view '%s'", optarg);
    case OPTION_FORMAT:
        request->format = report_format_named(optarg);
        return request->format ? GO_ON : cli_usage_error("report", "unknown format '%s'", optarg);
    case 'o':
        request->output = optarg;
        return GO_ON;
    case 'p':
        return add_pids(query, optarg);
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
        return add_categories(query, optarg);
    case OPTION_SINCE:
        return set_moment(&request->since, optarg);
    case OPTION_UNTIL:
        return set_moment(&request->until, optarg);
    case OPTION_NO_ROLL_UP:
        query->no_roll_up = true;
        return GO_ON;
    case OPTION_NO_SKID_CORRECTION:
        query->no_skid_correction = true;
        return GO_ON;
    case 'h':
        return print_help();
    default:
        return cli_bad_option("report", option, argv);
    }
}

static int parse_request(struct request *request, int argc, char **argv)
{
    optind = 0;
    for (int option; (option = getopt_long(argc, argv, ":o:p:h", long_options, NULL)) != -1;) {
        int status = take_option(request, option, argv);
        if (status != GO_ON)
            return status;
    }
    if (argc - optind > 1)
        return cli_usage_error("report", "unexpected '%s': give one recording", argv[optind + 1]);
    const struct moment *since = &request->since, *until = &request->until;
    if (since->kind == until->kind && since->kind != MOMENT_TIME_OF_DAY && since->ns > until->ns)
        return cli_usage_error("report", "--since is later than --until");
    request->recording = optind < argc ? argv[optind] : DEFAULT_RECORDING;
    if (!request->format && request->output)
        request->format = report_format_for_file(request->output);
    if (!request->format)
        request->format = report_formats;
    return GO_ON;
}

static void suit_terminal(struct report_options *options, FILE *out)
{
    if (!isatty(fileno(out)))
        return;
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    options->colour = !(no_colour && *no_colour) && !(terminal && strcmp(terminal, "dumb") == 0);
    struct winsize size = {0};
    ioctl(fileno(out), TIOCGWINSZ, &size);
    options->columns = size.ws_col >= NARROWEST_TERMINAL ? size.ws_col : DEFAULT_COLUMNS;
}

static int write_report(struct request *request, int input, struct output *output,
                        struct error *err)
{
    struct profile *profile = profile_load(input, request->recording, err);
    int result = profile ? output_start(output, err) : -1;
    if (result == 0) {
        moment_set_range(&request->options.query, profile, request->since, request->until,
                         time(NULL));
        suit_terminal(&request->options, output->stream);
        request->format->write(profile, &request->options, output->stream);
    }
    profile_free(profile);
    return result;
}

static int report(struct request *request, struct error *err)
{
    /* Opened first, so that sudo serves to read a recording that root made. */
    int input = profile_open(request->recording, err);
    if (input < 0)
        return -1;
    privileges_become_invoker();
    struct output output;
    int result = output_open(&output, request->output, input, err);
    if (result == 0) {
        privileges_drop();
        result = write_report(request, input, &output, err);
        if (output_close(&output, result == 0 ? err : NULL) < 0)
            result = -1;
    }
    close(input);
    return result;
}

int command_report(int argc, char **argv)
{
    struct request request = {0};
    int status = parse_request(&request, argc, argv);
    if (status == GO_ON) {
        struct error err;
        signal(SIGPIPE, SIG_IGN);
        signal(SIGXFSZ, SIG_IGN);
        status = report(&request, &err) < 0 ? cli_fail(&err) : 0;
    }
    query_clear(&request.options.query);
    return status;
}

static int print_summary(int fd, const char *path, FILE *out, struct error *err)
{
    struct profile *profile = profile_load(fd, path, err);
    if (!profile)
        return -1;
    struct report_options options = {0};
    suit_terminal(&options, out);
    report_write_text(profile, &options, out);
    profile_free(profile);
    return output_check(out, "the summary", err);
}

int cli_print_summary_of_fd(int fd, FILE *out, struct error *err)
{
    return print_summary(fd, NULL, out, err);
}

int cli_print_summary(const char *path, FILE *out, struct error *err)
{
    int fd = profile_open(path, err);
    if (fd < 0)
        return -1;
    int result = print_summary(fd, path, out, err);
    close(fd);
    return result;
}
