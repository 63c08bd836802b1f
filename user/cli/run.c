/* jitline run: launches a command and profiles it, leaving its streams, signals and status alone.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "broker/launch.h"
#include "broker/sandbox/privileges.h"
#include "cli/cli.h"
#include "cli/relay.h"
#include "cli/session.h"

static const char help[] = "Usage: jitline run [OPTIONS] -- COMMAND [ARG...]\n"
                           "Launch a command and profile it with its children.\n\n";

/* Returns -1 to go on, or an exit status. */
static int parse(int argc, char **argv, struct session_options *options)
{
    static const struct option names[] = {SESSION_LONG_OPTIONS, {0}};
    for (int option;
         (option = getopt_long(argc, argv, "+:" SESSION_SHORT_OPTIONS, names, NULL)) > 0;) {
        if (option == 'h')
            return printf("%s%s", help, session_help) < 0;
        int status = session_parse_option(options, "run", option, argv);
        if (status)
            return status;
    }
    return optind < argc ? -1 : cli_usage_error("run", "no command to run");
}

static int cannot_execute(const char *program)
{
    struct error err;
    bool missing = errno == ENOENT;
    error_set_errno(&err, "cannot run %s", program);
    if (missing && getenv("SUDO_UID") && !strchr(program, '/'))
        error_remedy(&err,
                     "Sudo changes PATH. Leave sudo out, and jitline will ask for it itself.");
    else
        error_remedy(&err,
                     missing ? "Check its name and PATH." : "Check that it is an executable file.");
    cli_fail(&err);
    return missing ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}

/* A mistyped command should not cost a password, so look for it first. */
static bool can_be_found(const char *program)
{
    const char *path = getenv("PATH");
    if (strchr(program, '/'))
        return access(program, F_OK) == 0;
    bool found = !path;
    for (size_t length = 0; !found; path += length + 1) {
        length = strcspn(path, ":");
        char *candidate = xasprintf("%.*s%s%s", (int)length, path, length ? "/" : "", program);
        found = access(candidate, F_OK) == 0;
        free(candidate);
        if (!path[length])
            break;
    }
    errno = ENOENT;
    return found;
}

struct command {
    char **words;
    const struct numba_hook *hook;
    sigset_t signal_mask;
    struct sigaction child_signal;
    int gate[2]; /* it says here that it is ready, waits for a byte, and says if exec failed */
};

static pid_t fork_command(struct command *command, int broker)
{
    char byte = 0;
    pid_t parent = getpid();
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, command->gate) ? -1 : fork();
    if (pid > 0) {
        close(command->gate[0]);
        return read(command->gate[1], &byte, 1) == 1 ? pid : -1;
    }
    if (pid < 0)
        return -1;
    close(broker);
    close(command->gate[1]);
    prctl(PR_SET_PTRACER, parent); /* so that under Yama a broker without privileges may read it */
    if (command->hook)
        numba_hook_set_environment(command->hook);
    if (write(command->gate[0], &byte, 1) != 1 || read(command->gate[0], &byte, 1) != 1)
        _exit(EXIT_CANNOT_START);
    sigaction(SIGCHLD, &command->child_signal, NULL);
    sigprocmask(SIG_SETMASK, &command->signal_mask, NULL);
    execvp(command->words[0], command->words);
    int status = cannot_execute(command->words[0]);
    _exit(write(command->gate[0], &byte, 1) == 1 ? status : EXIT_CANNOT_START);
}

/* Returns whether it has become the command. */
static bool open_gate(const struct command *command)
{
    char byte = 0;
    return write(command->gate[1], &byte, 1) == 1 && read(command->gate[1], &byte, 1) == 0;
}

static int end_like(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, WTERMSIG(status));
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}); /* the command's core is the one that matters */
    signal(WTERMSIG(status), SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(WTERMSIG(status));
    return 128 + WTERMSIG(status);
}

/* Returns the command's wait status, or -1 if it was never started. */
static int profile(struct command *command, int broker, struct session_options *options)
{
    sigset_t all;
    sigfillset(&all);
    sigaction(SIGCHLD, NULL, &command->child_signal);
    session_block_signals(&all, &command->signal_mask);

    struct relay relay;
    pid_t pid = fork_command(command, broker);
    if (pid < 0 || relay_start(&relay, pid, command->words) < 0) {
        struct error err;
        error_set_errno(&err, "cannot start a process");
        return -cli_fail(&err);
    }
    options->capture.scope = (struct scope){
        .kind = SCOPE_PROCESSES, .pid_count = 1, .pids = {pid}, .starts_at_exec = true};
    struct session session;
    if (!session_start(&session, broker, options)) {
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
        relay_end(&relay);
        return -1;
    }
    bool is_running = open_gate(command);
    session_confirm(&session, is_running);
    int status = relay_wait(&relay);
    relay_end(&relay);
    if (is_running)
        session_wait(&session);
    return status;
}

int command_run(int argc, char **argv)
{
    struct error err;
    struct session_options options = session_defaults();
    int status = parse(argc, argv, &options);
    if (status >= 0)
        return status;
    struct command command = {.words = argv + optind};
    if (!can_be_found(command.words[0]))
        return cannot_execute(command.words[0]);

    int broker = broker_launch(options.may_use_sudo, &err);
    privileges_become_invoker();
    struct numba_hook *hook = broker < 0 ? NULL : numba_hook_create(&err);
    if (!hook) {
        cli_fail(&err);
        return EXIT_CANNOT_START;
    }
    char *title = command_line_of_words(command.words, session_arguments(&options));
    options.capture.title = title;
    options.launched = true;
    options.summary = stderr;
    options.hook = command.hook = hook;
    status = profile(&command, broker, &options);
    numba_hook_free(hook);
    free(title);
    return status < 0 ? EXIT_CANNOT_START : end_like(status);
}
