/*
 * jitline trim: saves what the filters keep as one recording. A child parses the input without any
 * rights, and its parent, which has kept them, puts the result in place or takes it away.
 */
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/containers.h"
#include "broker/sandbox/privileges.h"
#include "cli/cli.h"
#include "cli/selection.h"
#include "profile/placement.h"
#include "report/history/trim.h"

struct trim_request {
    const char *recording, *output;
    struct selection selection;
    bool without_source;
};

enum {
    OPTION_NO_SOURCE = OPTION_AFTER_SELECTION
};

static const struct option long_options[] = {
    {"output", required_argument, NULL, 'o'},
    {"no-source", no_argument, NULL, OPTION_NO_SOURCE},
    FILTER_OPTIONS,
    {"help", no_argument, NULL, 'h'},
    {0},
};

static int print_help(void)
{
    puts("Usage: jitline trim FILE | DIR -o OUT [OPTIONS]\n\n"
         "Saves what the filters keep of a recording, or of all those in DIR, as one recording.\n\n"
         "  -o, --output OUT         the new recording\n"
         "  --no-source              leave out source text, machine code and arguments\n"
         "  -h, --help               print this");
    selection_print_filters();
    return 0;
}

static int parse_request(struct trim_request *request, int argc, char **argv)
{
    optind = 0;
    for (int option; (option = getopt_long(argc, argv, ":o:p:h", long_options, NULL)) != -1;) {
        int status = GO_ON;
        if (option == 'o')
            request->output = optarg;
        else if (option == OPTION_NO_SOURCE)
            request->without_source = true;
        else if (option == 'h')
            status = print_help();
        else
            status = selection_take(&request->selection, "trim", option, argv);
        if (status != GO_ON)
            return status;
    }
    if (argc - optind != 1)
        return cli_usage_error("trim", "give one recording, or an agent's directory");
    if (!request->output || strcmp(request->output, "-") == 0)
        return cli_usage_error("trim", "name a file for the new recording with -o");
    request->recording = argv[optind];
    return selection_check(&request->selection, "trim");
}

/* A recording at OUT would become OUT.old, in place of what is there. */
static int check_output(const struct input *input, const char *output, struct error *err)
{
    char *old = xasprintf("%s.old", output);
    bool is_input = series_reads(input->series, output) ||
                    (access(output, F_OK) == 0 && series_reads(input->series, old));
    free(old);
    if (!is_input)
        return 0;
    error_set(err, "writing %s would replace a recording that is being trimmed", output);
    return error_remedy(err, "Choose another file with -o.");
}

static int write_trimmed(const struct trim_request *request, const struct input *input,
                         struct writer *writer, struct error *err)
{
    struct query query;
    struct profile *profile = selection_load(&request->selection, input, &query, err);
    int result = profile ? 0 : -1;
    if (profile) {
        struct kept_rows kept = trim_profile(profile, &query, request->without_source);
        if (arrlen(profile->samples)) {
            profile_write(profile, &kept, writer);
        } else {
            error_set(err, "%s has no samples%s", request->recording,
                      query_has_filter(&query) ? " that match the filters" : "");
            result = error_remedy(err, "See what it holds with 'jitline report --view timeline'.");
        }
        kept_rows_clear(&kept);
    }
    profile_free(profile);
    query_clear(&query);
    return result;
}

static int run_child(const struct trim_request *request, const struct input *input, bool *installed)
{
    struct error err;
    struct writer *writer = writer_create_on_trial(request->output, &err);
    if (!writer)
        return cli_fail(&err);
    *installed = true;
    privileges_drop();
    int result = write_trimmed(request, input, writer, &err);
    if (writer_close(writer, result == 0 ? &err : NULL) < 0)
        result = -1;
    return result < 0 ? cli_fail(&err) : 0;
}

/* Returns the exit status. */
static int supervise(const struct trim_request *request, const struct input *input)
{
    struct error err;
    signal(SIGCHLD, SIG_DFL);
    signal(SIGXFSZ, SIG_IGN);
    bool *installed =
        mmap(NULL, sizeof(*installed), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = installed == MAP_FAILED ? -1 : fork();
    if (child == 0)
        _exit(run_child(request, input, installed));
    /* Ctrl-C reaches the child too, and we stay to clear up after it. */
    signal(SIGINT, SIG_IGN);
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0) {
        error_set_errno(&err, "cannot start the process that trims");
        return cli_fail(&err);
    }
    if (status == 0) {
        placement_tidy(request->output);
        return placement_settle(request->output, child, &err) < 0 ? cli_fail(&err) : 0;
    }
    if (*installed)
        placement_undo(request->output, child);
    if (WIFEXITED(status))
        return WEXITSTATUS(status);
    error_set(&err, "trimming was ended by a signal: %s", strsignal(WTERMSIG(status)));
    return cli_fail(&err);
}

static int trim(const struct trim_request *request)
{
    struct error err;
    struct input input;
    if (input_open(&input, request->recording, &err) < 0)
        return cli_fail(&err);
    privileges_become_invoker();
    int status = check_output(&input, request->output, &err) < 0 ? cli_fail(&err)
                                                                 : supervise(request, &input);
    input_close(&input);
    return status;
}

int command_trim(int argc, char **argv)
{
    struct trim_request request = {0};
    int status = parse_request(&request, argc, argv);
    if (status == GO_ON && request.output)
        status = trim(&request);
    query_clear(&request.selection.query);
    return status;
}
