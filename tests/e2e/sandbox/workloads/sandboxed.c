/*
 * Runs a target's interpreter in the sandbox, with this program's streams relayed to it.
 *     sandboxed [-s SECONDS] [-c CPU_SECONDS] [-m MB] [-e CHANGE] [-i PATH] [-o SCOPE_PID]
 *               PID ARGUMENT...
 * The interpreter is /usr/bin/python3 unless -i names another.
 */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "broker/client.h"
#include "broker/launch.h"
#include "broker/sandbox/privileges.h"
#include "capture/recovery/sandbox.h"

static int fail(const struct error *err)
{
    fprintf(stderr, "%s\n%s\n", err->message, err->remedy);
    return 125;
}

static void relay(struct sandbox *sandbox)
{
    struct pollfd from[] = {
        {.fd = STDIN_FILENO, .events = POLLIN},
        {.fd = sandbox->output, .events = POLLIN},
        {.fd = sandbox->errors, .events = POLLIN},
    };
    const int to[] = {sandbox->input, STDOUT_FILENO, STDERR_FILENO};
    while ((from[1].fd >= 0 || from[2].fd >= 0) && poll(from, 3, -1) > 0) {
        for (int i = 0; i < 3; i++) {
            char bytes[4096];
            if (!from[i].revents)
                continue;
            ssize_t got = read(from[i].fd, bytes, sizeof(bytes));
            if (got <= 0 || write(to[i], bytes, (size_t)got) != got)
                from[i].fd = -1;
        }
        if (from[0].fd < 0 && sandbox->input >= 0) {
            close(sandbox->input);
            sandbox->input = -1;
        }
    }
}

int main(int argc, char **argv)
{
    const char *changes[8] = {0};
    struct sandbox_options options = {.environment = changes, .interpreter = "/usr/bin/python3"};
    struct scope scope = {.kind = SCOPE_PROCESSES, .pid_count = 1};
    for (int option, count = 0; (option = getopt(argc, argv, "+s:c:m:e:i:o:")) > 0;) {
        unsigned number = optarg ? (unsigned)strtoul(optarg, NULL, 10) : 0;
        if (option == 's')
            options.seconds = number;
        else if (option == 'c')
            options.cpu_seconds = number;
        else if (option == 'm')
            options.memory_bytes = (uint64_t)number << 20;
        else if (option == 'e' && count < 7)
            changes[count++] = optarg;
        else if (option == 'i')
            options.interpreter = optarg;
        else if (option == 'o')
            scope.pids[0] = (int)number;
    }
    if (optind >= argc)
        return 2;
    options.pid = (int)strtol(argv[optind], NULL, 10);
    options.arguments = (const char *const *)argv + optind + 1;
    if (!scope.pids[0])
        scope.pids[0] = options.pid;

    struct error err;
    struct sandbox sandbox;
    int socket = broker_launch(false, &err);
    if (socket < 0)
        return fail(&err);
    privileges_drop();
    signal(SIGPIPE, SIG_IGN);
    struct broker *broker = broker_connect(socket);
    int status = -1;
    if (!broker_set_scope(broker, &scope, &err) &&
        !sandbox_start(broker, &options, &sandbox, &err)) {
        relay(&sandbox);
        status = sandbox_finish(&sandbox, 60000, &err);
    }
    broker_disconnect(broker);
    return status < 0 ? fail(&err) : status;
}
