/* jitline diff: compares two recordings. */
#include "cli/diff.h"

#include <signal.h>
#include <string.h>

#include "base/containers.h"
#include "broker/sandbox/privileges.h"
#include "cli/cli.h"
#include "cli/output.h"
#include "cli/selection.h"
#include "report/diff/formats.h"

static const struct diff_format {
    const char *name;
    void (*write)(const struct diff *diff, const struct report_options *options, FILE *out);
} formats[] = {{"text", diff_write_text}, {"json", diff_write_json}, {"html", diff_write_html}};

struct diff_request {
    const char *recordings[SIDES], *output, *format_name;
    const struct diff_format *format;
    const char *stretches[SIDES]; /* as given */
    struct moment since[SIDES], until[SIDES];
    enum basis basis;
    struct selection selection;
    struct report_options options;
    double noise_percent, fail_percent;
    bool may_fail;
};

enum {
    OPTION_FORMAT = OPTION_AFTER_SELECTION,
    OPTION_FAIL_ABOVE,
    OPTION_NOISE,
    OPTION_LIMIT,
    OPTION_BASIS,
    OPTION_BEFORE,
    OPTION_AFTER,
};

static const struct option long_options[] = {
    {"format", required_argument, NULL, OPTION_FORMAT},
    {"output", required_argument, NULL, 'o'},
    {"fail-above", required_argument, NULL, OPTION_FAIL_ABOVE},
    {"noise", required_argument, NULL, OPTION_NOISE},
    {"limit", required_argument, NULL, OPTION_LIMIT},
    {"basis", required_argument, NULL, OPTION_BASIS},
    {"before", required_argument, NULL, OPTION_BEFORE},
    {"after", required_argument, NULL, OPTION_AFTER},
    SELECTION_OPTIONS,
    {"help", no_argument, NULL, 'h'},
    {0},
};

static int print_help(void)
{
    printf("Usage: jitline diff BEFORE AFTER [OPTIONS]\n"
           "       jitline diff FILE_OR_DIR --before FROM..TO --after FROM..TO [OPTIONS]\n\n"
           "Compares two recordings, or two stretches of one, by call, function and line.\n\n"
           "  --before FROM..TO        with times as for --since; either may be left out\n"
           "  --after FROM..TO\n"
           "  --basis total|rate       CPU seconds, or those for each second recorded\n"
           "                           (default: total for two runs, else rate)\n"
           "  --format FORMAT          text, json or html\n"
           "  -o, --output FILE        write to FILE, whose extension implies the format\n"
           "  --fail-above PERCENT     exit 3 if CPU time grew significantly, by more than this\n"
           "  --noise PERCENT          by how much two runs of one program differ here (%g)\n"
           "  --limit COUNT            show this many functions and lines\n"
           "  -h, --help               print this\n",
           DEFAULT_NOISE_PERCENT);
    selection_print_help();
    return 0;
}

static int take_basis(struct diff_request *request, const char *name)
{
    for (request->basis = 0; request->basis < BASIS_COUNT; request->basis++)
        if (strcmp(basis_names[request->basis], name) == 0)
            return GO_ON;
    return cli_usage_error("diff", "--basis takes total or rate, not '%s'", name);
}

static int take_stretch(struct diff_request *request, enum side side, const char *text)
{
    const char *dots = strstr(text, "..");
    char *from = xstrndup(text, dots ? (size_t)(dots - text) : 0);
    struct moment *since = &request->since[side], *until = &request->until[side];
    *since = *until = (struct moment){0};
    bool is_sound = dots && (!*from || moment_parse(from, since)) &&
                    (!dots[2] || moment_parse(dots + 2, until));
    free(from);
    request->stretches[side] = text;
    if (!is_sound)
        return cli_usage_error("diff",
                               "'%s' is not a stretch of time: give FROM..TO, as in 0..5m or "
                               "14:00..14:30",
                               text);
    if (moments_are_reversed(*since, *until))
        return cli_usage_error("diff", "the stretch '%s' ends before it starts", text);
    return GO_ON;
}

static int take_option(struct diff_request *request, int option, char **argv)
{
    switch (option) {
    case OPTION_FORMAT:
        request->format_name = optarg;
        return GO_ON;
    case 'o':
        request->output = optarg;
        return GO_ON;
    case OPTION_FAIL_ABOVE:
        request->may_fail = true;
        return parse_percent("diff", "--fail-above", optarg, &request->fail_percent);
    case OPTION_NOISE:
        return parse_percent("diff", "--noise", optarg, &request->noise_percent);
    case OPTION_LIMIT:
        return parse_limit("diff", optarg, &request->options.limit);
    case OPTION_BASIS:
        return take_basis(request, optarg);
    case OPTION_BEFORE:
    case OPTION_AFTER:
        return take_stretch(request, option == OPTION_BEFORE ? BEFORE : AFTER, optarg);
    case 'h':
        return print_help();
    default:
        return selection_take(&request->selection, "diff", option, argv);
    }
}

static int choose_format(struct diff_request *request)
{
    const char *name = request->format_name;
    if (!name) {
        const struct format *implied =
            request->output ? report_format_for_file(request->output) : NULL;
        name = implied ? implied->name : formats[0].name;
    }
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcmp(formats[i].name, name) == 0)
            request->format = &formats[i];
    if (request->format)
        return GO_ON;
    return cli_usage_error("diff", "a diff has no format '%s': choose text, json or html", name);
}

static int take_recordings(struct diff_request *request, int count, char **names)
{
    const struct selection *selection = &request->selection;
    bool has_stretch = request->stretches[BEFORE] || request->stretches[AFTER];
    if (has_stretch && (selection->since.kind || selection->until.kind))
        return cli_usage_error("diff", "--before and --after take the place of --since, --until "
                                       "and --last");
    if (count != SIDES && !(count == 1 && request->stretches[BEFORE] && request->stretches[AFTER]))
        return cli_usage_error("diff", "give two recordings: the one before, then the one after. "
                                       "Or give one, with both --before and --after");
    request->recordings[BEFORE] = names[0];
    request->recordings[AFTER] = names[count - 1];
    for (enum side side = BEFORE; side < SIDES && !has_stretch; side++) {
        request->since[side] = selection->since;
        request->until[side] = selection->until;
    }
    return choose_format(request);
}

static int parse_request(struct diff_request *request, int argc, char **argv)
{
    optind = 0;
    for (int option; (option = getopt_long(argc, argv, ":o:p:h", long_options, NULL)) != -1;) {
        int status = take_option(request, option, argv);
        if (status != GO_ON)
            return status;
    }
    int status = take_recordings(request, argc - optind, argv + optind);
    return status == GO_ON ? selection_check(&request->selection, "diff") : status;
}

/* A check that has nothing to go on must not pass. Returns the exit status, or -1. */
static int check_growth(const struct diff_request *request, const struct diff *diff,
                        struct error *err)
{
    if (!request->may_fail)
        return 0;
    if (!diff->total.samples[BEFORE] && !diff->total.samples[AFTER]) {
        error_set(err, "--fail-above has nothing to compare: neither recording has CPU samples%s",
                  query_has_filter(&request->selection.query) ? " that match the filters" : "");
        return error_remedy(err, "See what they hold with 'jitline report'.");
    }
    if (diff_grew_beyond(diff, request->fail_percent)) {
        error_set(err, "CPU time grew by more than %g%%, from %.3f to %.3f s%s",
                  request->fail_percent, diff->total.seconds[BEFORE], diff->total.seconds[AFTER],
                  diff->basis == BASIS_RATE ? " a second" : "");
        return EXIT_REGRESSION;
    }
    if (request->basis != BASIS_COUNT || !diff_calls_grew_beyond(diff, request->fail_percent))
        return 0;
    error_set(err,
              "fewer calls were made, and as many as before would take over %g%% more CPU time",
              request->fail_percent);
    error_remedy(err, "If each call now does more work, give --basis %s to judge by that alone.",
                 basis_names[diff->basis]);
    return EXIT_REGRESSION;
}

/* The side's profile and path are the caller's to free, even on failure. */
static int load_side(const struct diff_request *request, enum side which, const struct input *input,
                     struct diff_side *side, struct error *err)
{
    const char *path = request->recordings[which], *stretch = request->stretches[which];
    struct selection selection = request->selection;
    selection.since = request->since[which];
    selection.until = request->until[which];
    side->path = stretch ? xasprintf("%s %s", path, stretch) : xstrdup(path);
    side->profile = selection_load(&selection, input, &side->query, err);
    if (!side->profile || !stretch)
        return side->profile ? 0 : -1;
    for (size_t id = 1; id < arrlenu(side->profile->intervals); id++)
        if (query_keeps_interval(&side->query, &side->profile->intervals[id]))
            return 0;
    error_set(err, "%s holds nothing from %s", path, stretch);
    return error_remedy(err, "See what times it covers with 'jitline report --view timeline'.");
}

static int write_diff(struct diff_request *request, const struct input inputs[SIDES],
                      struct output *output, struct error *err)
{
    struct diff diff = {.noise_percent = request->noise_percent, .basis = request->basis};
    if (diff.basis == BASIS_COUNT && (request->stretches[BEFORE] || request->stretches[AFTER]))
        diff.basis = BASIS_RATE;
    int status = 0;
    for (enum side side = BEFORE; side < SIDES && status == 0; side++)
        status = load_side(request, side, &inputs[side], &diff.sides[side], err);
    if (status == 0) {
        diff_build(&diff);
        output_suit_terminal(&request->options, output->stream);
        request->format->write(&diff, &request->options, output->stream);
        status = check_growth(request, &diff, err);
        diff_clear(&diff);
    }
    for (enum side side = BEFORE; side < SIDES; side++) {
        profile_free((struct profile *)diff.sides[side].profile);
        free((char *)diff.sides[side].path);
        query_clear(&diff.sides[side].query);
    }
    return status;
}

static int write_output(struct diff_request *request, const struct input inputs[SIDES],
                        struct error *err)
{
    privileges_become_invoker();
    struct output output;
    if (output_open(&output, request->output, err) < 0)
        return -1;
    privileges_drop();
    int status = write_diff(request, inputs, &output, err);
    return output_close(&output, status >= 0, status >= 0 ? err : NULL) < 0 ? -1 : status;
}

static int compare(struct diff_request *request, struct error *err)
{
    /* Opened first, so that sudo serves to read recordings that root made. */
    struct input inputs[SIDES];
    if (input_open(&inputs[BEFORE], request->recordings[BEFORE], err) < 0)
        return -1;
    int status = input_open(&inputs[AFTER], request->recordings[AFTER], err);
    if (status == 0) {
        status = write_output(request, inputs, err);
        input_close(&inputs[AFTER]);
    }
    input_close(&inputs[BEFORE]);
    return status;
}

int command_diff(int argc, char **argv)
{
    struct diff_request request = {.noise_percent = DEFAULT_NOISE_PERCENT, .basis = BASIS_COUNT};
    int status = parse_request(&request, argc, argv);
    if (status == GO_ON) {
        struct error err;
        signal(SIGPIPE, SIG_IGN);
        signal(SIGXFSZ, SIG_IGN);
        status = compare(&request, &err);
        if (status != 0)
            cli_fail(&err);
    }
    query_clear(&request.selection.query);
    return status < 0 ? 1 : status;
}
