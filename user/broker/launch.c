#include "broker/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "broker/privileges.h"
#include "broker/server.h"

/*
 * The broker leaves our session and streams, so that Ctrl-C does not end it before the recording
 * is complete, and so that sudo returns and lets go of the terminal.
 */
static int detach_server(int socket, struct error *err)
{
    pid_t child = fork();
    if (child < 0)
        return error_set_errno(err, "cannot start the privileged part");
    if (child > 0)
        return 0;

    enum {
        SOCKET_FD = 3
    };
    setsid();
    dup2(socket, SOCKET_FD);
    int null = open("/dev/null", O_RDWR);
    for (int fd = 0; fd < SOCKET_FD; fd++)
        dup2(null, fd);
    closefrom(SOCKET_FD + 1);
    server_run(SOCKET_FD);
    _exit(0);
}

static int launch_directly(struct error *err)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair))
        return error_set_errno(err, "cannot make a socket");
    int result = detach_server(pair[1], err);
    close(pair[1]);
    if (result == 0)
        return pair[0];
    close(pair[0]);
    return -1;
}

static int run_sudo(const char *address, struct error *err)
{
    char self[PATH_MAX] = {0};
    if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0)
        return error_set_errno(err, "cannot find jitline's own program");

    /* The command's input and output are not sudo's to touch. It prompts on the terminal. */
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    const char *argv[] = {
        "sudo",  "-p", "[sudo] jitline needs root to load BPF. Password for %p: ", self, "broker",
        address, NULL};
    pid_t sudo;
    int status = 0;
    int failed = posix_spawnp(&sudo, argv[0], &actions, NULL, (char **)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (!failed && TEMP_FAILURE_RETRY(waitpid(sudo, &status, 0)) == sudo && status == 0)
        return 0;
    error_set(err, "sampling needs root, or CAP_BPF and CAP_PERFMON, and sudo %s",
              failed ? "is not installed" : "did not grant it");
    return error_remedy(err,
                        "Run jitline as root, or ask an administrator to let you run "
                        "'sudo %s'.",
                        self);
}

static int accept_root(int listener, struct error *err)
{
    for (int peer; (peer = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(peer)) {
        struct ucred who;
        socklen_t size = sizeof(who);
        if (getsockopt(peer, SOL_SOCKET, SO_PEERCRED, &who, &size) == 0 && who.uid == 0)
            return peer;
    }
    error_set(err, "sudo ran, but jitline's privileged part did not answer");
    return error_remedy(err, "Run jitline itself under sudo.");
}

/* Sudo closes inherited descriptors, so the broker calls back on an abstract socket. */
static int launch_through_sudo(struct error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof(address) - 1;
    int peer = -1;
    int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof(sa_family_t)) ||
        listen(listener, SOMAXCONN) || getsockname(listener, (struct sockaddr *)&address, &size))
        error_set_errno(err, "cannot make a socket");
    else if (run_sudo(address.sun_path + 1, err) == 0)
        peer = accept_root(listener, err);
    if (listener >= 0)
        close(listener);
    return peer;
}

int broker_launch(bool needs_privileges, struct error *err)
{
    const char *missing = needs_privileges ? privileges_missing_for_bpf() : NULL;
    if (!missing)
        return launch_directly(err);
    if (geteuid() != 0)
        return launch_through_sudo(err);
    error_set(err, "cannot load the sampler: CAP_%s is missing", missing);
    return error_remedy(err, "In a container, add it with --cap-add BPF --cap-add PERFMON "
                             "--cap-add SYS_PTRACE.");
}

int broker_answer(const char *name, struct error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strnlen(name, sizeof(address.sun_path) - 1);
    memcpy(address.sun_path + 1, name, length);

    struct ucred who;
    socklen_t size = sizeof(who);
    const char *invoker = getenv("SUDO_UID");
    int result;
    int peer = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (peer < 0 || connect(peer, (struct sockaddr *)&address, sizeof(sa_family_t) + 1 + length) ||
        getsockopt(peer, SOL_SOCKET, SO_PEERCRED, &who, &size))
        result = error_set_errno(err, "cannot reach the jitline that ran sudo");
    else if (!invoker || strtoul(invoker, NULL, 10) != who.uid)
        result = error_set(err, "the broker serves only the user who ran sudo");
    else
        result = detach_server(peer, err);
    if (peer >= 0)
        close(peer);
    return result;
}
