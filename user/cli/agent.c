/*
 * jitline agent: profiles until it is stopped. To the three processes of a session, pushing adds
 *
 *   jitline-push   has neither capabilities nor the broker: it alone talks to the network
 *
 * The first process starts the pusher again if it dies, and tells systemd how the worker is doing.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/pusher.h"
#include "base/clock.h"
#include "broker/launch.h"
#include "broker/sandbox/privileges.h"
#include "cli/agent_options.h"
#include "cli/cli.h"
#include "host/service_manager.h"

#define LAST_PUSH_MS 5000
#define SHORT_LIFE_NS (60 * NS_PER_S)
#define MOST_SHORT_LIVES 3 /* of the pusher, in a row */

struct pushing {
    struct spool spool;
    pid_t process;
    int wake[2];  /* a pipe from the worker, which outlives any one pusher */
    int alive_fd; /* a byte when the pusher is ready, and its end when it has gone */
    uint64_t started_ns;
    unsigned short_lives;
};

struct agent {
    struct agent_options options;
    struct pushing pushing;
    int progress; /* an eventfd, to which the worker adds */
};

/* These two run in the worker, and never wait. */
static void announce(const char *recording, void *context)
{
    struct pushing *pushing = &((struct agent *)context)->pushing;
    spool_add_todo(&pushing->spool, recording);
    (void)!write(pushing->wake[1], "", 1); /* a full pipe wakes the pusher as well */
}

static void report_progress(void *context)
{
    eventfd_write(((struct agent *)context)->progress, 1);
}

static int push(const struct agent_options *options, const struct spool *spool, int wake_fd,
                int alive_fd)
{
    prctl(PR_SET_NAME, "jitline-push");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    cli_confine(MAY_USE_NETWORK | MAY_FORK);
    struct error err;
    struct pusher *pusher = pusher_new(spool, options->destinations, cli_tell, &err);
    if (!pusher)
        return cli_fail(&err);
    bool failed = write(alive_fd, "", 1) == 1 && pusher_run(pusher, wake_fd, &err) < 0;
    pusher_free(pusher);
    return failed ? cli_fail(&err) : 0;
}

/* Returns false with the error printed. `broker` is -1 once this process has let go of it. */
static bool start_pusher(struct agent *agent, int broker)
{
    struct pushing *pushing = &agent->pushing;
    int alive[2];
    if (pipe2(alive, O_CLOEXEC) || (pushing->process = fork()) < 0) {
        struct error err;
        pushing->process = 0;
        error_set_errno(&err, "cannot start the process that pushes");
        return !cli_fail(&err);
    }
    if (pushing->process == 0) {
        if (broker >= 0)
            close(broker);
        close(agent->progress);
        close(pushing->wake[1]);
        close(alive[0]);
        _exit(push(&agent->options, &pushing->spool, pushing->wake[0], alive[1]));
    }
    close(alive[1]);
    pushing->alive_fd = alive[0];
    pushing->started_ns = monotonic_ns();
    char byte;
    return TEMP_FAILURE_RETRY(read(alive[0], &byte, 1)) == 1;
}

/* Likewise. */
static bool start_pushing(struct agent *agent, int broker)
{
    struct error err;
    struct rotation *rotation = &agent->options.rotation;
    struct shelf_limits limits = {agent->options.spool_bytes, rotation->limits.age_ns};
    if (spool_open(&agent->pushing.spool, rotation->directory, limits, &err))
        return !cli_fail(&err);
    if (pipe2(agent->pushing.wake, O_CLOEXEC | O_NONBLOCK)) {
        error_set_errno(&err, "cannot start the process that pushes");
        return !cli_fail(&err);
    }
    rotation->started = announce;
    return start_pusher(agent, broker);
}

/* Starts the pusher again if it has ended. Returns false, with the error printed, to give up. */
static bool keep_pushing(struct agent *agent)
{
    struct pushing *pushing = &agent->pushing;
    if (!pushing->process || waitpid(pushing->process, NULL, WNOHANG) <= 0)
        return true;
    pushing->process = 0;
    close(pushing->alive_fd);
    bool was_short = monotonic_ns() - pushing->started_ns < SHORT_LIFE_NS;
    pushing->short_lives = was_short ? pushing->short_lives + 1 : 0;
    struct error err;
    if (pushing->short_lives == MOST_SHORT_LIVES) {
        error_set(&err, "jitline-push keeps ending, so the agent stops");
        error_remedy(&err, "The next agent will push what is waiting.");
        return !cli_fail(&err);
    }
    error_set(&err, "jitline-push has ended, and is started again");
    cli_tell(&err);
    return start_pusher(agent, -1);
}

/* What a slow server has not taken by then waits in the spool for the next start. */
static void finish_pushing(const struct pushing *pushing)
{
    close(pushing->wake[1]);
    struct pollfd pusher = {pushing->alive_fd, POLLIN, 0};
    poll(&pusher, 1, LAST_PUSH_MS);
    kill(pushing->process, SIGKILL);
    waitpid(pushing->process, NULL, 0);
}

/* Leaves it to be waited for. */
static bool has_ended(pid_t child)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid;
}

/* Until the worker ends or the agent is told to stop. Returns false if it cannot go on. */
static bool supervise(struct agent *agent, pid_t worker, int signals)
{
    struct pollfd watched[] = {{agent->progress, POLLIN, 0}, {signals, POLLIN, 0}};
    while (!has_ended(worker)) {
        if (!keep_pushing(agent))
            return false;
        poll(watched, 2, -1);
        eventfd_t count;
        if (eventfd_read(agent->progress, &count) == 0)
            service_manager_tell("WATCHDOG=1");
        struct signalfd_siginfo received;
        if (read(signals, &received, sizeof(received)) > 0 && received.ssi_signo != SIGCHLD)
            break;
    }
    return true;
}

static bool record(struct agent *agent, int broker, int signals)
{
    struct agent_options *options = &agent->options;
    bool quiet = options->session.quiet;
    options->rotation.progressed = report_progress;
    options->rotation.context = agent;
    options->rotation.tell = quiet ? NULL : cli_tell;
    options->session.output = options->rotation.path;
    options->session.quiet = true;
    options->session.collect = rotation_run;
    options->session.collect_context = &options->rotation;
    struct session session;
    if (!session_start(&session, broker, &options->session))
        return false;
    service_manager_tell("READY=1");
    if (!quiet)
        fprintf(stderr, "Sampling at %u Hz. Read it with: jitline report %s\n",
                options->session.capture.hz, options->rotation.directory);
    bool is_sound = supervise(agent, session.worker, signals);
    service_manager_tell("STOPPING=1");
    kill(session.worker, SIGTERM);
    return session_wait(&session) && is_sound;
}

int command_agent(int argc, char **argv)
{
    struct error err;
    struct agent agent = {0};
    struct agent_options *options = &agent.options;
    int status = agent_parse_options(options, argc, argv);
    if (status >= 0)
        return status;
    int broker = broker_launch(true, &err);
    if (broker < 0 || target_resolve(&options->target, broker, &err))
        return cli_fail(&err);
    options->session.capture.scope = options->target.scope;
    options->session.capture.title =
        target_title(&options->target, session_arguments(&options->session));
    privileges_become_invoker();
    privileges_drop();
    if (rotation_claim(options->rotation.directory, &err) < 0)
        return cli_fail(&err);
    rotation_prepare(&options->rotation);

    sigset_t watched;
    sigemptyset(&watched);
    session_block_signals(&watched, NULL);
    signal(SIGPIPE, SIG_IGN);
    int signals = signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);
    agent.progress = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (signals < 0 || agent.progress < 0) {
        error_set_errno(&err, "cannot watch the agent's processes");
        return cli_fail(&err);
    }
    if (options->destinations && !start_pushing(&agent, broker))
        return 1;
    bool recorded = record(&agent, broker, signals);
    if (agent.pushing.process)
        finish_pushing(&agent.pushing);
    return !recorded;
}
