/* jitline dump: prints every thread's stack. It is a capture of one moment, in a passing file. */
#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "broker/launch.h"
#include "broker/sandbox/privileges.h"
#include "cli/cli.h"
#include "cli/output.h"
#include "cli/session.h"
#include "cli/target.h"
#include "profile/series.h"
#include "report/analysis/notes.h"
#include "report/dump.h"

struct dump_request {
    struct target target;
    struct session_options session;
    struct report_options report;
    void (*write)(const struct dump *dump, const struct report_options *options, FILE *out);
};

enum {
    OPTION_FORMAT = 1024,
    OPTION_INTERPRETER_FRAMES,
};

static const char help[] = "Usage: jitline dump TARGET [OPTIONS]\n"
                           "Print every thread's stack, now, without stopping any.\n\n";
static const char own_help[] =
    "      --format FORMAT   text (the default) or json\n"
    "      --interpreter-frames\n"
    "                        show the interpreter's own C frames\n"
    "      --[no-]recover-lines\n"
    "                        recompile the Numba code on the stacks to get its lines (default:\n"
    "                        on for -p)\n"
    "      --no-sudo         never ask for root; without it, use reduced mode\n"
    "      --reduced         use reduced mode (no BPF) in any case\n"
    "      --debuginfod      fetch missing debug files from the servers in DEBUGINFOD_URLS\n"
    "      --arguments WHICH of command lines, to show: all, masked (without credentials) or\n"
    "                        none (default: masked for -p, else none)\n"
    "      --no-gdb-jit      name JIT code from perf maps alone\n"
    "  -h, --help            print this\n";

static int take_format(struct dump_request *request, const char *name)
{
    bool is_json = strcmp(name, "json") == 0;
    request->write = is_json ? dump_write_json : dump_write_text;
    return is_json || strcmp(name, "text") == 0
               ? 0
               : cli_usage_error("dump", "unknown format '%s': choose text or json", name);
}

/* Returns -1 to go on, or an exit status. */
static int parse(int argc, char **argv, struct dump_request *request)
{
    static const struct option names[] = {
        TARGET_LONG_OPTIONS,
        {"format", required_argument, NULL, OPTION_FORMAT},
        {"interpreter-frames", no_argument, NULL, OPTION_INTERPRETER_FRAMES},
        {"recover-lines", no_argument, NULL, OPTION_RECOVER},
        {"no-recover-lines", no_argument, NULL, OPTION_NO_RECOVER},
        {"no-sudo", no_argument, NULL, OPTION_NO_SUDO},
        {"reduced", no_argument, NULL, OPTION_REDUCED},
        {"debuginfod", no_argument, NULL, OPTION_DEBUGINFOD},
        {"arguments", required_argument, NULL, OPTION_ARGUMENTS},
        {"no-gdb-jit", no_argument, NULL, OPTION_NO_GDB_JIT},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    for (int option;
         (option = getopt_long(argc, argv, ":h" TARGET_SHORT_OPTIONS, names, NULL)) > 0;) {
        int status = 0;
        if (option == 'h')
            return printf("%s%s%s", help, target_help, own_help) < 0;
        if (target_is_option(option))
            status = target_parse_option(&request->target, "dump", option, optarg);
        else if (option == OPTION_FORMAT)
            status = take_format(request, optarg);
        else if (option == OPTION_INTERPRETER_FRAMES)
            request->report.query.interpreter_frames = true;
        else
            status = session_parse_option(&request->session, "dump", option, argv);
        if (status)
            return status;
    }
    if (optind < argc)
        return cli_usage_error("dump", "unexpected '%s'; name a process with -p PID", argv[optind]);
    if (!target_is_given(&request->target))
        return cli_usage_error("dump", "no target; give -p PID, --cgroup, --container or -a");
    return -1;
}

static int present(int recording, const struct thread_status *statuses, void *context,
                   struct error *err)
{
    struct dump_request *request = context;
    struct profile *profile = profile_load(recording, NULL, err);
    if (!profile)
        return -1;
    notes_narrow(profile, &request->report.query, true); /* every thread is shown */
    struct dump dump = dump_build(profile, statuses, &request->report.query);
    output_suit_terminal(&request->report, stdout);
    request->write(&dump, &request->report, stdout);
    dump_free(&dump);
    profile_free(profile);
    return output_check(stdout, "the dump", err);
}

/* In memory if it can be, as a disk that is full or stuck may be why the target hangs. */
static char *make_directory(struct error *err)
{
    const char *chosen = getenv("TMPDIR");
    const char *parent = chosen && *chosen               ? chosen
                         : access("/dev/shm", W_OK) == 0 ? "/dev/shm"
                                                         : "/tmp";
    char *path = xasprintf("%s/jitline-dump.XXXXXX", parent);
    if (mkdtemp(path))
        return path;
    error_set_errno(err, "cannot create %s", path);
    error_remedy(err, "Set TMPDIR to a directory that you can write to.");
    free(path);
    return NULL;
}

static void remove_directory(const char *path)
{
    DIR *directory = opendir(path);
    for (const struct dirent *entry; directory && (entry = readdir(directory));)
        unlinkat(dirfd(directory), entry->d_name, 0);
    if (directory)
        closedir(directory);
    rmdir(path);
}

int command_dump(int argc, char **argv)
{
    struct error err;
    struct dump_request request = {.session = session_defaults(), .write = dump_write_text};
    struct session_options *options = &request.session;
    int status = parse(argc, argv, &request);
    if (status >= 0)
        return status;
    int broker = broker_launch(options->may_use_sudo, &err);
    if (broker < 0 || target_resolve(&request.target, broker, &err))
        return cli_fail(&err);
    options->capture.scope = request.target.scope;
    options->capture.title = "jitline dump";
    options->capture.is_snapshot = true;
    options->capture.waits = options->chose_waits =
        true; /* for the stacks of threads that switch */
    options->present = present;
    options->present_context = &request;
    privileges_become_invoker();

    sigset_t watched;
    sigemptyset(&watched);
    session_block_signals(&watched, NULL);
    char *directory = make_directory(&err);
    if (!directory)
        return cli_fail(&err);
    char *path = xasprintf("%s/" DEFAULT_RECORDING, directory);
    options->output = path;
    struct session session;
    bool dumped = session_start(&session, broker, options) && session_wait(&session);
    remove_directory(directory);
    free(path);
    free(directory);
    return !dumped;
}
