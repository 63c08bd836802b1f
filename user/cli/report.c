/* jitline report: prints a recording. */
#include "cli/report.h"

#include <getopt.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/containers.h"
#include "broker/sandbox/privileges.h"
#include "cli/cli.h"
#include "cli/output.h"
#include "cli/selection.h"
#include "profile/series.h"
#include "report/analysis/notes.h"
#include "report/export/exports.h"
#include "report/report.h"

struct report_request {
    const char *recording, *output;
    const struct format *format;
    struct selection selection;
    struct report_options options;
};

enum {
    OPTION_VIEW = OPTION_AFTER_SELECTION,
    OPTION_FORMAT,
    OPTION_WEIGHT,
    OPTION_SORT,
    OPTION_LIMIT,
    OPTION_MIN_SHARE,
};

static const struct option long_options[] = {
    {"view", required_argument, NULL, OPTION_VIEW},
    {"format", required_argument, NULL, OPTION_FORMAT},
    {"output", required_argument, NULL, 'o'},
    {"weight", required_argument, NULL, OPTION_WEIGHT},
    {"sort", required_argument, NULL, OPTION_SORT},
    {"limit", required_argument, NULL, OPTION_LIMIT},
    {"min-share", required_argument, NULL, OPTION_MIN_SHARE},
    SELECTION_OPTIONS,
    {"help", no_argument, NULL, 'h'},
    {0},
};

static int print_help(void)
{
    puts("Usage: jitline report [FILE | DIR] [OPTIONS]\n\n"
         "Prints a recording, by default " DEFAULT_RECORDING ", or all of those in DIR.\n\n"
         "  --view VIEW");
    for (const struct view *view = report_views; view->name; view++)
        printf("      %-21s%s\n", view->name, view->description);
    puts("  --format FORMAT");
    for (const struct format *format = report_formats; format->name; format++)
        printf("      %-21s%s\n", format->name, format->description);
    puts("  --weight WEIGHT          what callers, the trees, folded, svg and dot measure");
    for (enum weight weight = 0; weight < WEIGHT_COUNT; weight++)
        printf("      %-21s%s\n", weights[weight].name, weights[weight].description);
    puts("  -o, --output FILE        write to FILE, whose extension implies the format\n"
         "  --sort KEY               order functions by self, total, user, sys, wait or name\n"
         "  --limit COUNT            show this many functions in functions, callers and asm,\n"
         "                           or about this many rows in timeline\n"
         "  --min-share PERCENT      leave smaller calls out of callers and the trees (0.5)\n"
         "  -h, --help               print this");
    selection_print_help();
    return 0;
}

/* Returns GO_ON or the exit status. */
static int take_option(struct report_request *request, int option, char **argv)
{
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
    case OPTION_WEIGHT:
        return weight_named(optarg, &request->options.weight)
                   ? GO_ON
                   : cli_usage_error(
                         "report", "unknown weight '%s': choose cpu, wait, memory or kept", optarg);
    case OPTION_SORT:
        return report_sort_named(optarg, &request->options.sort)
                   ? GO_ON
                   : cli_usage_error(
                         "report",
                         "cannot sort by '%s': choose self, total, user, sys, wait or name",
                         optarg);
    case OPTION_LIMIT:
        return parse_limit("report", optarg, &request->options.limit);
    case OPTION_MIN_SHARE:
        request->options.has_least_percent = true;
        return parse_percent("report", "--min-share", optarg, &request->options.least_percent);
    case 'h':
        return print_help();
    default:
        return selection_take(&request->selection, "report", option, argv);
    }
}

static int parse_request(struct report_request *request, int argc, char **argv)
{
    optind = 0;
    for (int option; (option = getopt_long(argc, argv, ":o:p:h", long_options, NULL)) != -1;) {
        int status = take_option(request, option, argv);
        if (status != GO_ON)
            return status;
    }
    if (argc - optind > 1)
        return cli_usage_error("report", "unexpected '%s': give one recording", argv[optind + 1]);
    request->recording = optind < argc ? argv[optind] : DEFAULT_RECORDING;
    return selection_check(&request->selection, "report");
}

/* An export has no place to say why it is empty. */
static void explain_empty_export(const struct profile *profile,
                                 const struct report_options *options)
{
    struct cost whole = {0};
    bool *kept = xcalloc(arrlenu(profile->threads), sizeof(*kept));
    for (uint32_t id = 0; id < arrlenu(profile->threads); id++)
        kept[id] = query_keeps_thread(&options->query, profile, id);
    array_each (sample, profile->samples)
        if (kept[sample->row.thread] &&
            query_keeps_interval(&options->query, &profile->intervals[sample->interval]))
            cost_add_sample(&whole, &sample->row);
    struct holders holders = query_holders(&options->query, profile);
    array_each (holder, holders.all)
        if (kept[holder->sample.row.thread])
            cost_add_sample(&whole, &holder->sample.row);
    holders_clear(&holders);
    free(kept);
    const char *lack = weight_lack(options->weight, profile, &whole);
    if (lack)
        fprintf(stderr, "Note: %s\n", lack);
}

/* A weight that would change nothing is dropped, and the user is told. */
static void settle_weight(struct report_request *request)
{
    const struct view *view = request->options.view;
    bool is_text = request->format->write == report_write_text;
    if (request->options.weight == WEIGHT_CPU ||
        (is_text ? view && view->is_weighted : request->format->is_weighted))
        return;
    request->options.weight = WEIGHT_CPU;
    fputs("Note: --weight changes only the views callers, top-down and bottom-up, and the formats "
          "folded, svg and dot.\n",
          stderr);
}

static int write_report(struct report_request *request, const struct input *input,
                        struct output *output, struct error *err)
{
    if (request->format->binary && isatty(fileno(output->stream))) {
        error_set(err, "the %s format is not text", request->format->name);
        return error_remedy(err, "Write it to a file with -o FILE, or redirect it.");
    }
    output_suit_terminal(&request->options, output->stream);
    const struct selection *selection = &request->selection;
    if (report_is_timeline(request->format, request->options.view) &&
        series_is_directory(input->series)) {
        struct span range;
        request->options.query = query_copy(&selection->query);
        if (moment_find_range(input->series, &request->options.query, selection->since,
                              selection->until, &range, err) < 0)
            return -1;
        return report_write_timeline(input->series, range, &request->options, output->stream, err);
    }
    struct profile *profile = selection_load(selection, input, &request->options.query, err);
    if (!profile)
        return -1;
    notes_narrow(profile, &request->options.query, request->format->write == report_write_json);
    request->format->write(profile, &request->options, output->stream);
    if (request->format->is_weighted)
        explain_empty_export(profile, &request->options);
    profile_free(profile);
    return 0;
}

static const struct format *choose_format(const struct report_request *request)
{
    const struct format *format = request->format;
    if (!format && request->output)
        format = report_format_for_file(request->output);
    return format ? format : report_formats;
}

static int report(struct report_request *request, struct error *err)
{
    /* Opened first, so that sudo serves to read a recording that root made. */
    struct input input;
    if (input_open(&input, request->recording, err) < 0)
        return -1;
    privileges_become_invoker();
    struct output output;
    int result = output_open(&output, request->output, err);
    if (result == 0) {
        privileges_drop();
        result = write_report(request, &input, &output, err);
        if (output_close(&output, result == 0, result == 0 ? err : NULL) < 0)
            result = -1;
    }
    input_close(&input);
    return result;
}

int command_report(int argc, char **argv)
{
    struct report_request request = {0};
    int status = parse_request(&request, argc, argv);
    if (status == GO_ON) {
        struct error err;
        request.format = choose_format(&request);
        settle_weight(&request);
        signal(SIGPIPE, SIG_IGN);
        signal(SIGXFSZ, SIG_IGN);
        status = report(&request, &err) < 0 ? cli_fail(&err) : 0;
        if (status == 0 && request.format->caution)
            fprintf(stderr, "Note: %s\n", request.format->caution);
    }
    query_clear(&request.selection.query);
    query_clear(&request.options.query);
    return status;
}

int cli_print_report_of_fd(int fd, struct report_options *options, FILE *out, struct error *err)
{
    struct profile *profile = profile_load(fd, NULL, err);
    if (!profile)
        return -1;
    notes_narrow(profile, &options->query, false);
    output_suit_terminal(options, out);
    report_write_text(profile, options, out);
    profile_free(profile);
    return output_check(out, "the summary", err);
}
