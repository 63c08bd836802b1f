/*
 * jitline agent: profiles until it is stopped. To the three processes of a session, --push adds
 *
 *   jitline-push   has neither capabilities nor the broker: it alone talks to the network
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/pusher.h"
#include "broker/launch.h"
#include "broker/sandbox/privileges.h"
#include "cli/agent_options.h"
#include "cli/cli.h"

#define LAST_PUSH_MS 5000

struct pushing {
    struct spool spool;
    pid_t process;
    int wake_fd;
    int alive_fd; /* a byte when the pusher is ready, and its end when it has gone */
};

static void tell(const struct error *news)
{
    cli_fail(news);
}

/* Runs in the worker, and never waits for the pusher. */
static void announce(const char *recording, void *context)
{
    struct pushing *pushing = context;
    spool_add_todo(&pushing->spool, recording);
    struct pollfd pusher = {pushing->alive_fd, POLLIN, 0};
    if (write(pushing->wake_fd, "", 1) < 0 && poll(&pusher, 1, 0) > 0) {
        struct error err;
        error_set(&err, "the process that pushes has ended");
        error_remedy(&err, "Recording goes on. Restart the agent to push what is waiting.");
        cli_fail(&err);
        pushing->alive_fd = -1;
    }
}

static int push(const struct agent_options *options, const struct spool *spool, int wake_fd,
                int alive_fd)
{
    prctl(PR_SET_NAME, "jitline-push");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    cli_confine(MAY_USE_NETWORK | MAY_FORK);
    struct error err;
    struct client *client = client_new(&options->client, &err);
    if (!client)
        return cli_fail(&err);
    if (write(alive_fd, "", 1) == 1)
        pusher_run(&(struct pusher){spool, client, options->labels, wake_fd, tell});
    client_free(client);
    return 0;
}

/* Returns false with the error printed. */
static bool start_pushing(struct pushing *pushing, struct agent_options *options, int broker)
{
    struct error err;
    struct shelf_limits limits = {options->spool_bytes, options->rotation.limits.age_ns};
    if (spool_open(&pushing->spool, options->rotation.directory, limits, &err))
        return !cli_fail(&err);
    int wake[2], alive[2];
    if (pipe2(wake, O_CLOEXEC | O_NONBLOCK) || pipe2(alive, O_CLOEXEC) ||
        (pushing->process = fork()) < 0) {
        error_set_errno(&err, "cannot start the process that pushes");
        return !cli_fail(&err);
    }
    if (pushing->process == 0) {
        close(broker);
        close(wake[1]);
        close(alive[0]);
        _exit(push(options, &pushing->spool, wake[0], alive[1]));
    }
    close(wake[0]);
    close(alive[1]);
    pushing->wake_fd = wake[1];
    pushing->alive_fd = alive[0];
    options->rotation.started = announce;
    options->rotation.context = pushing;
    char byte;
    return TEMP_FAILURE_RETRY(read(alive[0], &byte, 1)) == 1;
}

/* What a slow server has not taken by then waits in the spool for the next start. */
static void finish_pushing(const struct pushing *pushing)
{
    close(pushing->wake_fd);
    struct pollfd pusher = {pushing->alive_fd, POLLIN, 0};
    poll(&pusher, 1, LAST_PUSH_MS);
    kill(pushing->process, SIGKILL);
    waitpid(pushing->process, NULL, 0);
}

static bool record(struct agent_options *options, int broker)
{
    bool quiet = options->session.quiet;
    rotation_prepare(&options->rotation);
    options->session.output = options->rotation.path;
    options->session.quiet = true;
    options->session.collect = rotation_run;
    options->session.collect_context = &options->rotation;
    struct session session;
    if (!session_start(&session, broker, &options->session))
        return false;
    if (!quiet)
        fprintf(stderr, "Sampling at %u Hz. Read it with: jitline report %s\n",
                options->session.capture.hz, options->rotation.directory);
    return session_wait(&session);
}

int command_agent(int argc, char **argv)
{
    struct error err;
    struct agent_options options;
    int status = agent_parse_options(&options, argc, argv);
    if (status >= 0)
        return status;
    int broker = broker_launch(true, &err);
    if (broker < 0 || target_resolve(&options.target, broker, &err))
        return cli_fail(&err);
    options.session.capture.scope = options.target.scope;
    options.session.capture.title =
        target_title(&options.target, session_arguments(&options.session));
    privileges_become_invoker();
    privileges_drop();
    if (rotation_claim(options.rotation.directory, &err) < 0)
        return cli_fail(&err);

    sigset_t watched;
    sigemptyset(&watched);
    session_block_signals(&watched, NULL);
    signal(SIGPIPE, SIG_IGN);
    struct pushing pushing = {0};
    if (options.client.url && !start_pushing(&pushing, &options, broker))
        return 1;
    bool recorded = record(&options, broker);
    if (options.client.url)
        finish_pushing(&pushing);
    return !recorded;
}
