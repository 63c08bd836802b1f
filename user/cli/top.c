/*
 * jitline top: a live view. Its worker fills a temporary directory as the agent's does, and this
 * process reads the end of it, so a slow terminal never holds up sampling.
 */
#include <poll.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/slurp.h"
#include "broker/launch.h"
#include "broker/sandbox/privileges.h"
#include "capture/rotation.h"
#include "cli/cli.h"
#include "cli/session.h"
#include "cli/target.h"
#include "top/screen.h"
#include "top/terminal.h"

#define LONGEST_COMPLAINTS 4096
#define PERIOD_NS (30 * NS_PER_S)
#define RECOVERY_BUDGET 0.5 /* of one CPU: someone is waiting for the lines */
#define DISK_BYTES (256 << 20)

static const char help[] =
    "Usage: jitline top [TARGET] [OPTIONS]\n"
    "A live view: containers, processes, functions, lines. Press ? for the keys.\n"
    "The target is -a unless you give another.\n\n";
static const char own_help[] =
    "  -o, --output FILE     where the w key saves (default " DEFAULT_RECORDING ")\n"
    "  -F, --frequency HZ    samples a second of CPU time (default 999 for -p, else 99)\n"
    "      --mine GLOB       count this package, path or binary as your own code\n"
    "      --[no-]recover-lines\n"
    "                        recompile hot Numba code to get its lines (default: on for "
    "-p)\n" SESSION_ARGUMENTS_HELP "  -h, --help            print this\n";

struct top {
    struct target target;
    struct session_options options;
    struct rotation rotation;
    pid_t viewer;
};

/* Returns -1 to go on, or an exit status. */
static int parse(int argc, char **argv, struct target *target, struct session_options *options)
{
    static const struct option names[] = {TARGET_LONG_OPTIONS, SESSION_LONG_OPTIONS, {0}};
    static const char letters[] = ":" TARGET_SHORT_OPTIONS SESSION_SHORT_OPTIONS;
    options->capture.hz = 0;
    for (int option; (option = getopt_long(argc, argv, letters, names, NULL)) > 0;) {
        if (option == 'h')
            return printf("%s%s%s", help, target_help, own_help) < 0;
        int status = target_is_option(option) ? target_parse_option(target, "top", option, optarg)
                                              : session_parse_option(options, "top", option, argv);
        if (status)
            return status;
    }
    if (optind < argc)
        return cli_usage_error("top", "unexpected '%s'", argv[optind]);
    if (!target_is_given(target))
        target_choose_all(target);
    if (!options->capture.hz)
        options->capture.hz = target_default_hz(target);
    if (!options->chose_recovery)
        options->capture.recovery.enabled = target->scope.kind == SCOPE_PROCESSES;
    options->chose_recovery = true;
    options->capture.recovery.cpu_budget = RECOVERY_BUDGET;
    return -1;
}

static char *make_directory(struct error *err)
{
    const char *parent = getenv("TMPDIR");
    char *path = xasprintf("%s/jitline-top.XXXXXX", parent && *parent ? parent : "/tmp");
    if (mkdtemp(path))
        return path;
    error_set_errno(err, "cannot create %s", path);
    error_remedy(err, "Set TMPDIR to a directory that you can write to.");
    free(path);
    return NULL;
}

static void remove_directory(const char *directory)
{
    shelf_trim(directory, (struct shelf_limits){0}, NULL);
    rmdir(directory);
}

static int collect(struct capture *capture, struct writer **writer, int stop_fd, void *context,
                   struct error *err)
{
    struct top *top = context;
    int result = rotation_run(capture, writer, stop_fd, &top->rotation, err);
    if (getppid() != top->viewer) /* it was killed, and cannot tidy up */
        remove_directory(top->rotation.directory);
    return result;
}

/* What the worker prints would be lost on the view's screen, so it waits in `complaints`. */
static bool start_worker(struct top *top, struct session *session, int broker, int complaints)
{
    struct session_options options = top->options;
    rotation_prepare(&top->rotation);
    options.output = top->rotation.path;
    options.quiet = options.hides_news = true;
    options.collect = collect;
    options.collect_context = top;
    int terminal = dup(STDERR_FILENO);
    dup2(complaints, STDERR_FILENO);
    bool started = session_start(session, broker, &options);
    dup2(terminal, STDERR_FILENO);
    close(terminal);
    return started;
}

static void print_complaints(int complaints)
{
    size_t size;
    char *text = slurp_borrowed(complaints, LONGEST_COMPLAINTS, &size);
    if (text)
        fwrite(text, 1, size, stderr);
    free(text);
}

/* Returns false to quit. A worker that has merely run out of targets leaves the view up. */
static bool take_signal(int signals, pid_t worker, struct browser *browser)
{
    struct signalfd_siginfo received;
    if (read(signals, &received, sizeof(received)) < 0 || received.ssi_signo != SIGCHLD)
        return false;
    siginfo_t child = {0};
    if (waitid(P_PID, (id_t)worker, &child, WEXITED | WNOHANG | WNOWAIT) < 0 || !child.si_pid)
        return true;
    browser->feed.ended = true;
    if (!browser->feed.paused)
        browser->feed.next_read_ns = 0;
    return child.si_code == CLD_EXITED && child.si_status == 0;
}

static void browse(struct browser *browser, int signals, pid_t worker)
{
    for (bool going = true; going;) {
        if (monotonic_ns() >= browser->feed.next_read_ns) {
            feed_read(&browser->feed);
            browser_update(browser);
        }
        screen_draw(browser);
        uint64_t now = monotonic_ns(), next = browser->feed.next_read_ns;
        uint64_t wait_ns = next <= now ? 0 : next - now < NS_PER_S ? next - now : NS_PER_S;
        struct pollfd watched[] = {{STDIN_FILENO, POLLIN, 0}, {signals, POLLIN, 0}};
        poll(watched, 2, (int)(wait_ns / NS_PER_MS) + 1);
        going = !(watched[0].revents & ~POLLIN) &&
                (!watched[1].revents || take_signal(signals, worker, browser));
        for (int key; going && (key = terminal_read_key()) != PRESS_NONE;)
            going = browser_press(browser, key);
    }
}

static bool show(struct top *top, int broker)
{
    sigset_t watched;
    sigemptyset(&watched);
    session_block_signals(&watched, NULL);
    struct session session;
    void *shared =
        mmap(NULL, sizeof(bool), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    top->options.capture.is_absent = shared == MAP_FAILED ? NULL : shared;
    int complaints = memfd_create("complaints", MFD_CLOEXEC);
    bool well = start_worker(top, &session, broker, complaints);
    if (well) {
        struct browser browser = {.title = top->options.capture.title,
                                  .output = top->options.output,
                                  .mine = top->options.mine,
                                  .feed.directory = top->rotation.directory,
                                  .feed.is_absent = top->options.capture.is_absent};
        bool chosen = top->target.scope.kind == SCOPE_PROCESSES;
        browser_start(&browser, chosen ? LEVEL_PROCESSES : LEVEL_CONTAINERS);
        terminal_open();
        browse(&browser, signalfd(-1, &watched, SFD_CLOEXEC), session.worker);
        terminal_close();
        browser_free(&browser);
        kill(session.worker, SIGTERM);
        well = session_wait(&session);
    }
    print_complaints(complaints);
    return well;
}

int command_top(int argc, char **argv)
{
    struct error err;
    struct top top = {.options = session_defaults(), .viewer = getpid()};
    int status = parse(argc, argv, &top.target, &top.options);
    if (status >= 0)
        return status;
    if (terminal_check(&err))
        return cli_fail(&err);
    int broker = broker_launch(true, &err);
    if (broker < 0 || target_resolve(&top.target, broker, &err))
        return cli_fail(&err);
    top.options.capture.scope = top.target.scope;
    top.options.capture.title = target_title(&top.target, session_arguments(&top.options));
    privileges_become_invoker();
    privileges_drop();
    char *directory = make_directory(&err);
    if (!directory)
        return cli_fail(&err);
    top.rotation = (struct rotation){directory, PERIOD_NS, .limits = {DISK_BYTES, FEED_HISTORY_NS}};
    bool well = show(&top, broker);
    remove_directory(directory);
    free(directory);
    return !well;
}
