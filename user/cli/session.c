#include "cli/session.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/crash_guard.h"
#include "broker/sandbox/privileges.h"
#include "cli/cli.h"
#include "cli/recovering.h"
#include "cli/report.h"
#include "code/symbols/debug_servers.h"
#include "profile/placement.h"

#define HIGHEST_HZ 100000 /* the kernel's timer takes no shorter period */
#define ALWAYS_ON_MEMORY_STRIDE 8
#define PARENT_GONE SIGRTMIN

const char session_help[] =
    "  -o, --output FILE     the recording (default " DEFAULT_RECORDING
    "; the last is kept as .old)\n"
    "  -F, --frequency HZ    samples a second of CPU time (default 999; wide targets, 99)\n"
    "  -q, --quiet           no report, no progress\n"
    "      --[no-]waits      time off the CPU, by line and cause (default: on for run and -p)\n"
    "      --[no-]calls      calls a second and time a call (default: as --waits)\n"
    "      --[no-]memory     which lines hold memory, at the peak and the end (default: as "
    "--waits)\n"
    "      --no-sudo         never ask for root; without it, use reduced mode\n"
    "      --reduced         use reduced mode (no BPF) in any case\n"
    "      --ready-fd FD     write a newline there once samples are being taken\n"
    "      --debuginfod      fetch missing debug files from the servers in DEBUGINFOD_URLS\n"
    "      --[no-]recover-lines\n"
    "                        recompile hot Numba code to get its lines (default: as "
    "--waits)\n"
    "      --[no-]explain    recompile hot Numba loops to find their cures (default: as "
    "--waits)\n" SESSION_ARGUMENTS_HELP
    "      --mine GLOB       in the summary, count this package, path or binary as yours\n"
    "      --no-gdb-jit      name JIT code from perf maps alone\n"
    "  -h, --help            print this\n";

struct session_options session_defaults(void)
{
    return (struct session_options){.capture = {.hz = DEFAULT_HZ, .use_gdb_jit = true},
                                    .output = DEFAULT_RECORDING,
                                    .may_use_sudo = true,
                                    .ready_fd = -1};
}

int session_parse_option(struct session_options *options, const char *command, int option,
                         char **argv)
{
    char *end;
    switch (option) {
    case 'o':
        options->output = optarg;
        return 0;
    case 'F': {
        long hz = strtol(optarg, &end, 10);
        if (*end || hz < 1 || hz > HIGHEST_HZ)
            return cli_usage_error(command, "-F takes a whole number from 1 to %d, not '%s'",
                                   HIGHEST_HZ, optarg);
        options->capture.hz = (unsigned)hz;
        return 0;
    }
    case 'q':
        options->quiet = true;
        return 0;
    case OPTION_WAITS:
    case OPTION_NO_WAITS:
        options->capture.waits = option == OPTION_WAITS;
        options->chose_waits = true;
        return 0;
    case OPTION_CALLS:
    case OPTION_NO_CALLS:
        options->capture.calls = option == OPTION_CALLS;
        options->chose_calls = true;
        return 0;
    case OPTION_MEMORY:
    case OPTION_NO_MEMORY:
        options->capture.memory_stride = option == OPTION_MEMORY;
        options->chose_memory = true;
        return 0;
    case OPTION_REDUCED:
    case OPTION_NO_SUDO:
        options->capture.reduced |= option == OPTION_REDUCED;
        options->may_use_sudo = false;
        return 0;
    case OPTION_READY_FD:
        options->ready_fd = (int)strtol(optarg, &end, 10);
        if (*end || end == optarg || fcntl(options->ready_fd, F_GETFD) < 0)
            return cli_usage_error(command, "--ready-fd takes an open descriptor, not '%s'",
                                   optarg);
        return 0;
    case OPTION_DEBUGINFOD: {
        struct error err;
        options->uses_network = true;
        return debug_servers_enable(&err) ? cli_fail(&err) : 0;
    }
    case OPTION_RECOVER:
    case OPTION_NO_RECOVER:
        options->capture.recovery.enabled = option == OPTION_RECOVER;
        options->chose_recovery = true;
        return 0;
    case OPTION_EXPLAIN:
    case OPTION_NO_EXPLAIN:
        if (option == OPTION_EXPLAIN && strcmp(command, "run") != 0 &&
            strcmp(command, "record") != 0)
            return cli_usage_error(
                command, "--explain works when a capture ends: use it with run or record");
        options->capture.recovery.explains = option == OPTION_EXPLAIN;
        options->chose_explain = true;
        return 0;
    case OPTION_ARGUMENTS:
        options->chose_arguments = true;
        return arguments_named(optarg, &options->capture.arguments)
                   ? 0
                   : cli_usage_error(command, "--arguments takes all, masked or none, not '%s'",
                                     optarg);
    case OPTION_SUMMARY_MINE:
        arrput(options->mine, optarg);
        return 0;
    case OPTION_NO_GDB_JIT:
        options->capture.use_gdb_jit = false;
        return 0;
    default:
        return cli_bad_option(command, option, argv);
    }
}

enum arguments session_arguments(const struct session_options *options)
{
    if (options->chose_arguments)
        return options->capture.arguments;
    return options->capture.scope.kind == SCOPE_PROCESSES ? ARGUMENTS_MASKED : ARGUMENTS_NONE;
}

static void add_stop_signals(sigset_t *signals)
{
    sigaddset(signals, SIGINT);
    sigaddset(signals, SIGTERM);
    sigaddset(signals, SIGHUP);
}

void session_block_signals(sigset_t *watched, sigset_t *before)
{
    add_stop_signals(watched);
    sigaddset(watched, SIGCHLD);
    sigprocmask(SIG_BLOCK, watched, before);
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, there would be no status to wait for */
}

static void add_note(void *writer, const char *code, const char *message)
{
    writer_add_note(writer, code, message);
}

/* Under `run`, Ctrl-C is the command's to act on: the capture ends when the command does. */
static int open_stop_signals(const struct session_options *options)
{
    sigset_t signals;
    sigemptyset(&signals);
    if (!options->launched)
        add_stop_signals(&signals);
    sigaddset(&signals, PARENT_GONE);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    prctl(PR_SET_PDEATHSIG, PARENT_GONE);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

/* How far the worker has come. It tells its parent of each step. */
enum worker_step {
    WORKER_FORKED,
    WORKER_HAS_FILE,
    WORKER_SAMPLES,
};

static bool tell(int ready, enum worker_step step)
{
    return write(ready, &(char){(char)step}, 1) == 1;
}

static void compile_again(struct capture *capture, int recording,
                          const struct session_options *options)
{
    struct recovery_wait wait = {PARENT_GONE, options->quiet || options->present ? -1 : recording,
                                 !options->quiet};
    recovery_begin_compiling(capture_recovery(capture));
    if (!cli_await_recovery(capture_recovery(capture), &wait))
        return;
    capture_ask_about_loops(capture, recording, options->mine);
    cli_await_recovery(capture_recovery(capture), &wait);
}

/* `recording` is open for reading. */
static int record(struct capture *capture, struct writer **writer, int recording,
                  const struct session_options *options, int ready, struct error *err)
{
    int stop = open_stop_signals(options);
    if (capture_start(capture, *writer, err))
        return -1;
    if (options->ready_fd >= 0 && write(options->ready_fd, "\n", 1) != 1)
        return error_set_errno(err, "cannot write to --ready-fd");
    if (!tell(ready, WORKER_SAMPLES))
        return error_set(err, "jitline ended before its capture began");
    if (!options->quiet && !options->launched && !options->present && isatty(STDERR_FILENO))
        fputs("Sampling. Press Ctrl-C to stop.\n", stderr);

    int result = options->collect
                     ? options->collect(capture, writer, stop, options->collect_context, err)
                     : capture_run(capture, stop, err);
    if (capture_finish(capture, result ? NULL : err))
        result = -1;
    if (result == 0 && !options->collect)
        compile_again(capture, recording, options);
    capture_conclude(capture);
    if (result == 0)
        writer_mark_ended(*writer);
    if (options->hook)
        numba_hook_read_notes(options->hook, add_note, *writer);
    return result;
}

/* Without the broker, stacks would be cut and nameless. So not one more interval is committed. */
static void end_without_broker(void)
{
    struct error err;
    error_set(&err, "the capture ended early: jitline-broker, its privileged part, has ended");
    error_remedy(&err, "What was recorded until then is kept.");
    _exit(cli_fail(&err));
}

static int work(int socket, const struct session_options *options, int ready, struct error *err)
{
    prctl(PR_SET_NAME, "jitline-worker");
    if (options->launched) /* what is sent to the group is for the command */
        setpgid(0, 0);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    mallopt(M_MMAP_THRESHOLD, 128 << 10); /* fixed, so that large arrays go back to the system */
    cli_confine(options->uses_network ? MAY_USE_NETWORK : 0);
    crash_guard_install();

    struct broker *broker = broker_connect(socket);
    broker_on_loss(broker, end_without_broker);
    struct capture_options chosen = options->capture;
    if (!options->hides_news)
        chosen.tell = cli_tell;
    chosen.scope.own_pid = getppid();
    if (!options->chose_waits)
        chosen.waits = chosen.scope.kind == SCOPE_PROCESSES;
    if (!options->chose_calls)
        chosen.calls = chosen.scope.kind == SCOPE_PROCESSES && !chosen.is_snapshot;
    if (!options->chose_memory)
        chosen.memory_stride =
            chosen.scope.kind == SCOPE_PROCESSES && !chosen.is_snapshot && !options->collect;
    if (options->collect)
        chosen.memory_stride *= ALWAYS_ON_MEMORY_STRIDE;
    if (!options->chose_recovery)
        chosen.recovery.enabled = chosen.scope.kind == SCOPE_PROCESSES && !options->collect;
    if (!options->chose_explain) /* --no-recover-lines is how to have no interpreter started */
        chosen.recovery.explains = chosen.scope.kind == SCOPE_PROCESSES && chosen.recovery.enabled;
    chosen.recovery.explains &= !options->collect && !chosen.is_snapshot;
    chosen.compile_log = options->hook ? numba_hook_compile_log(options->hook) : 0;
    chosen.arguments = session_arguments(options);
    chosen.recovery.is_snapshot = chosen.is_snapshot;
    chosen.recovery.is_launched = options->launched;
    chosen.recovery.exit_gate = options->hook ? numba_hook_exit_gate(options->hook) : 0;
    struct capture *capture = capture_prepare(broker, &chosen, err);
    struct writer *writer = capture ? writer_create_on_trial(options->output, err) : NULL;
    int recording = writer && !options->collect ? open(options->output, O_RDONLY | O_CLOEXEC) : -1;
    if (writer)
        tell(ready, WORKER_HAS_FILE);
    privileges_drop();

    int result = writer ? record(capture, &writer, recording, options, ready, err) : -1;
    struct thread_status *threads = capture ? capture_take_threads(capture) : NULL;
    capture_free(capture);
    broker_disconnect(broker);
    if (writer_close(writer, result ? NULL : err))
        result = -1;
    malloc_trim(0);
    if (result == 0 && options->present)
        result = options->present(recording, threads, options->present_context, err);
    else if (result == 0 && !options->quiet)
        result =
            cli_print_report_of_fd(recording, &(struct report_options){.query.mine = options->mine},
                                   options->summary, err);
    thread_statuses_free(threads);
    return result;
}

bool session_start(struct session *session, int broker, const struct session_options *options)
{
    struct error err;
    int ready[2];
    *session = (struct session){.output = options->output,
                                .launched = options->launched,
                                .is_snapshot = options->capture.is_snapshot};
    if (pipe2(ready, O_CLOEXEC) || (session->worker = fork()) < 0) {
        error_set_errno(&err, "cannot start the worker process");
        cli_fail(&err);
        return false;
    }
    if (session->worker == 0) {
        close(ready[0]);
        _exit(work(broker, options, ready[1], &err) ? cli_fail(&err) : 0);
    }
    close(broker);
    close(ready[1]);
    char step = WORKER_FORKED;
    while (step != WORKER_SAMPLES && TEMP_FAILURE_RETRY(read(ready[0], &step, 1)) == 1)
        continue;
    close(ready[0]);
    if (step != WORKER_SAMPLES) {
        session->output = NULL; /* it may be another jitline's */
        session_wait(session);
        if (step == WORKER_HAS_FILE)
            placement_undo(options->output, session->worker);
    } else if (!options->launched) {
        session_confirm(session, true);
    }
    return step == WORKER_SAMPLES;
}

void session_confirm(struct session *session, bool is_running)
{
    struct error err;
    if (!is_running) {
        kill(session->worker, SIGKILL);
        waitpid(session->worker, NULL, 0);
        placement_undo(session->output, session->worker);
    } else if (placement_settle(session->output, session->worker, &err) < 0) {
        cli_fail(&err);
    }
}

bool session_wait(struct session *session)
{
    sigset_t watched;
    sigemptyset(&watched);
    session_block_signals(&watched, NULL);
    int status = 0;
    while (waitpid(session->worker, &status, WNOHANG) == 0) {
        siginfo_t info;
        int number = sigwaitinfo(&watched, &info);
        /* What the terminal sends has reached a worker in our process group too. */
        if (number > 0 && number != SIGCHLD &&
            (session->launched || info.si_code != SI_KERNEL || number == SIGHUP))
            kill(session->worker, number);
    }
    if (WIFSIGNALED(status)) {
        struct error err;
        error_set(&err, "the capture ended early: %s", strsignal(WTERMSIG(status)));
        if (!session->is_snapshot)
            error_remedy(&err, "The recording holds what was sampled until then.");
        cli_fail(&err);
    } else if (session->output) {
        placement_tidy(session->output);
    }
    return status == 0;
}
