/* jitline record: attaches to what is already running. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/duration.h"
#include "broker/launch.h"
#include "broker/sandbox/privileges.h"
#include "cli/cli.h"
#include "cli/session.h"
#include "cli/target.h"

static const char help[] = "Usage: jitline record TARGET [-d SECONDS] [OPTIONS]\n"
                           "Attach until the time is up, Ctrl-C, or the target ends.\n\n";
static const char own_help[] = "  -d, --duration TIME   how long: 30, 30s, 1.5m or 500ms\n";

enum {
    OPTION_SPAN_FD = 1024, /* for the Python package alone: see capture/collector/span.h */
};

/* Returns 0 or an exit status. */
static int map_span(struct capture_options *capture, const char *text)
{
    char *end;
    struct stat file;
    int fd = (int)strtol(text, &end, 10);
    void *marks = MAP_FAILED;
    if (!*end && end != text && fstat(fd, &file) == 0 && file.st_size == sizeof(struct marked_span))
        marks = mmap(NULL, sizeof(struct marked_span), PROT_READ, MAP_SHARED, fd, 0);
    if (marks == MAP_FAILED)
        return cli_usage_error("record", "--span-fd is for jitline's Python package");
    close(fd);
    capture->marks = marks;
    return 0;
}

/* Returns -1 to go on, or an exit status. */
static int parse(int argc, char **argv, struct target *target, struct session_options *options)
{
    static const struct option names[] = {
        TARGET_LONG_OPTIONS,
        {"duration", required_argument, NULL, 'd'},
        {"span-fd", required_argument, NULL, OPTION_SPAN_FD},
        SESSION_LONG_OPTIONS,
        {0},
    };
    static const char letters[] = ":d:" TARGET_SHORT_OPTIONS SESSION_SHORT_OPTIONS;
    struct capture_options *capture = &options->capture;
    for (int option; (option = getopt_long(argc, argv, letters, names, NULL)) > 0;) {
        int status = 0;
        if (option == 'h')
            return printf("%s%s%s%s", help, target_help, own_help, session_help) < 0;
        if (target_is_option(option))
            status = target_parse_option(target, "record", option, optarg);
        else if (option == OPTION_SPAN_FD)
            status = map_span(capture, optarg);
        else if (option != 'd')
            status = session_parse_option(options, "record", option, argv);
        else if (!duration_parse(optarg, &capture->duration_ns) || !capture->duration_ns)
            status = cli_usage_error("record", "'%s' is not a duration such as 30, 1.5m or 500ms",
                                     optarg);
        if (status)
            return status;
    }
    if (optind < argc)
        return cli_usage_error("record", "unexpected '%s'; 'jitline run' launches a command",
                               argv[optind]);
    if (!target_is_given(target))
        return cli_usage_error("record", "no target; give -p PID, --cgroup, --container or -a");
    if (!capture->hz)
        capture->hz = target_default_hz(target);
    return -1;
}

int command_record(int argc, char **argv)
{
    struct error err;
    struct session_options options = session_defaults();
    struct target target = {0};
    options.capture.hz = 0;
    int status = parse(argc, argv, &target, &options);
    if (status >= 0)
        return status;
    int broker = broker_launch(options.may_use_sudo, &err);
    if (broker < 0 || target_resolve(&target, broker, &err))
        return cli_fail(&err);
    options.capture.scope = target.scope;
    char *title = target_title(&target, session_arguments(&options));
    privileges_become_invoker();
    options.capture.title = title;
    options.summary = stdout;

    sigset_t watched;
    struct session session;
    sigemptyset(&watched);
    session_block_signals(&watched, NULL);
    bool recorded = session_start(&session, broker, &options) && session_wait(&session);
    free(title);
    return !recorded;
}
