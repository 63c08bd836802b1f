#include "cli/relay.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

#define WITNESS_NAME "signal-witness"

/* systemd and pkill signal one process after another, and may not have come to the witness yet. */
#define GRACE_NS (20 * NS_PER_MS)

struct question {
    int number;
    pid_t sender;
    long patience_ns;
};

/* Takes a pending signal of that number. */
static bool take(int number, long patience_ns, siginfo_t *info)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    struct timespec patience = {0, patience_ns};
    return TEMP_FAILURE_RETRY(sigtimedwait(&only, info, &patience)) == number;
}

/* `pkill -f` must find the witness by the patterns that find the command, and by no others. */
static void disguise(char **words)
{
    char *start = program_invocation_name;
    size_t length = (size_t)(words[0] - start);
    memset(start, ' ', length);
    for (size_t i = 0; i < length && WITNESS_NAME[i]; i++)
        start[i] = WITNESS_NAME[i];
    prctl(PR_SET_NAME, WITNESS_NAME);
}

static _Noreturn void testify(int socket)
{
    dup2(socket, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    for (struct question asked; read(STDIN_FILENO, &asked, sizeof(asked)) == sizeof(asked);) {
        siginfo_t info;
        bool seen = false;
        while (!seen && take(asked.number, asked.patience_ns, &info))
            seen = info.si_pid == asked.sender;
        send(STDIN_FILENO, &seen, sizeof(seen), MSG_NOSIGNAL);
    }
    _exit(0);
}

int relay_start(struct relay *relay, pid_t command, char **words)
{
    int ends[2];
    *relay = (struct relay){.command = command, .socket = -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) ||
        (relay->witness = fork()) < 0)
        return -1;
    if (relay->witness == 0) {
        disguise(words);
        testify(ends[1]);
    }
    close(ends[1]);
    relay->socket = ends[0];
    return 0;
}

static bool ask(const struct relay *relay, const siginfo_t *info, long patience_ns)
{
    struct question question = {info->si_signo, info->si_pid, patience_ns};
    bool seen = false;
    return send(relay->socket, &question, sizeof(question), MSG_NOSIGNAL) > 0 &&
           TEMP_FAILURE_RETRY(read(relay->socket, &seen, sizeof(seen))) > 0 && seen;
}

static bool has_reached_command(const struct relay *relay, const siginfo_t *info)
{
    if (!ask(relay, info, GRACE_NS) || getpgid(relay->command) != getpgrp())
        return false;
    /* Ordinary signals do not queue, so the witness may have got as one what we get as two. */
    for (siginfo_t next; info->si_signo < SIGRTMIN && take(info->si_signo, 0, &next);)
        ask(relay, &next, 0);
    return true;
}

/* A shell waits for jitline to stop, not for the command. Stopping would discard a SIGCONT. */
static void stop_too(int number)
{
    sigset_t only, pending;
    if (sigpending(&pending) == 0 && sigismember(&pending, SIGCONT))
        return;
    sigemptyset(&only);
    sigaddset(&only, number);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
}

static void pass_on(const struct relay *relay, const siginfo_t *info)
{
    int number = info->si_signo;
    if (!has_reached_command(relay, info) && info->si_pid != relay->command) {
        if (info->si_code == SI_QUEUE)
            sigqueue(relay->command, number, info->si_value);
        else
            kill(relay->command, number);
    }
    if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU)
        stop_too(number);
}

int relay_wait(struct relay *relay)
{
    sigset_t all;
    sigfillset(&all);
    int status = 0;
    while (waitpid(relay->command, &status, WNOHANG) == 0) {
        siginfo_t info;
        if (sigwaitinfo(&all, &info) > 0 && info.si_signo != SIGCHLD)
            pass_on(relay, &info);
    }
    return status;
}

void relay_end(struct relay *relay)
{
    if (relay->socket < 0)
        return;
    close(relay->socket);
    kill(relay->witness, SIGKILL);
    waitpid(relay->witness, NULL, 0);
}
