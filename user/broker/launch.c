#include "broker/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/slurp.h"
#include "broker/sandbox/privileges.h"
#include "broker/server.h"

#define LONGEST_COMPLAINT 1024

static void do_nothing(int number)
{
    (void)number;
}

/*
 * A request to stop may be sent to all of jitline's processes at once. The worker still needs the
 * broker then, which ends when the worker does. A handler, unlike SIG_IGN, is not left to helpers.
 */
static void outlast_worker(void)
{
    struct sigaction action = {.sa_handler = do_nothing, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGHUP, &action, NULL);
}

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
    outlast_worker();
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

/*
 * The command's input and output are not sudo's to touch: it prompts on the terminal. What it says
 * otherwise goes to `complaints`, if that is not -1.
 */
static bool spawn_sudo(const char *const *argv, int complaints)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    if (complaints >= 0)
        posix_spawn_file_actions_adddup2(&actions, complaints, STDERR_FILENO);
    char *untranslated[] = {"LC_ALL=C", NULL};
    pid_t sudo;
    int status = 0;
    int failed = posix_spawnp(&sudo, argv[0], &actions, NULL, (char **)argv,
                              complaints >= 0 ? untranslated : environ);
    posix_spawn_file_actions_destroy(&actions);
    return !failed && TEMP_FAILURE_RETRY(waitpid(sudo, &status, 0)) == sudo && status == 0;
}

/* Asking for the password of a user who may not use sudo would only get them reported. */
static bool worth_prompting(int complaints)
{
    int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
    if (terminal < 0)
        return false;
    close(terminal);
    spawn_sudo((const char *[]){"sudo", "-n", "-v", NULL}, complaints);
    char *said = slurp_borrowed(complaints, LONGEST_COMPLAINT, NULL);
    bool wants_password = said && *said && !strstr(said, "may not run");
    free(said);
    return wants_password;
}

static bool run_sudo(const char *address)
{
    static const char prompt[] = "[sudo] jitline needs root to load BPF. Password for %p: ";
    char self[PATH_MAX] = {0};
    int complaints = memfd_create("sudo", MFD_CLOEXEC);
    if (complaints < 0)
        return false;
    bool granted =
        readlink("/proc/self/exe", self, sizeof(self) - 1) > 0 &&
        (spawn_sudo((const char *[]){"sudo", "-n", self, "broker", address, NULL}, complaints) ||
         (worth_prompting(complaints) &&
          spawn_sudo((const char *[]){"sudo", "-p", prompt, self, "broker", address, NULL}, -1)));
    close(complaints);
    return granted;
}

static int accept_root(int listener)
{
    for (int peer; (peer = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(peer)) {
        struct ucred who;
        socklen_t size = sizeof(who);
        if (getsockopt(peer, SOL_SOCKET, SO_PEERCRED, &who, &size) == 0 && who.uid == 0)
            return peer;
    }
    return -1;
}

/* Sudo closes inherited descriptors, so the broker calls back on an abstract socket. */
static int launch_through_sudo(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof(address) - 1;
    int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0)
        return -1;
    bool granted = bind(listener, (struct sockaddr *)&address, sizeof(sa_family_t)) == 0 &&
                   listen(listener, SOMAXCONN) == 0 &&
                   getsockname(listener, (struct sockaddr *)&address, &size) == 0 &&
                   run_sudo(address.sun_path + 1);
    int peer = granted ? accept_root(listener) : -1;
    close(listener);
    return peer;
}

int broker_launch(bool may_use_sudo, struct error *err)
{
    bool wants_sudo = may_use_sudo && geteuid() != 0 && privileges_missing_for_bpf();
    int socket = wants_sudo ? launch_through_sudo() : -1;
    return socket >= 0 ? socket : launch_directly(err);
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
