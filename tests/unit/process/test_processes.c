/* Which program a pid's samples are named for, when its events come after /proc has been read. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "broker/client.h"
#include "broker/server.h"
#include "process/table.h"

#define SCRIPT "echo; read word"

/* Returns our end of a socket, and runs `work` in a child with the other. */
static int start(void (*work)(int socket), int type, int *pid)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends), 0);
    *pid = fork();
    assert_true(*pid >= 0);
    close(ends[*pid != 0]);
    if (*pid)
        return ends[0];
    work(ends[1]);
    _exit(0);
}

static void become_a_shell(int socket)
{
    dup2(socket, STDIN_FILENO);
    dup2(socket, STDOUT_FILENO);
    execl("/bin/sh", "sh", "-c", SCRIPT, NULL);
}

static const char *command_at(struct process_table *table, int pid, uint64_t time_ns)
{
    struct process *process = process_table_get(table, pid, time_ns);
    process_inspect(process);
    return process->identity.command;
}

static void test_samples_before_exec_are_not_named_for_the_next_program(void **state)
{
    (void)state;
    int server, child;
    struct process_context context = {
        .broker = broker_connect(start(server_run, SOCK_SEQPACKET, &server)),
        .arguments = ARGUMENTS_ALL};
    struct scope scope = {.kind = SCOPE_PROCESSES, .pid_count = 1, .pids = {getpid()}};
    assert_int_equal(broker_set_scope(context.broker, &scope, NULL), 0);
    struct process_table *table = process_table_new(&context, false);
    const char *own = command_at(table, getpid(), monotonic_ns());

    uint64_t forked_ns = monotonic_ns();
    int shell = start(become_a_shell, SOCK_STREAM, &child);
    char line;
    assert_int_equal(read(shell, &line, 1), 1);
    uint64_t executed_ns = monotonic_ns();
    process_table_forked(table, getpid(), child, forked_ns);
    assert_string_equal(command_at(table, child, forked_ns), "sh -c " SCRIPT);
    process_table_executed(table, child, "sh", executed_ns);
    assert_string_equal(command_at(table, child, forked_ns), own);
    assert_string_equal(command_at(table, child, executed_ns), "sh -c " SCRIPT);

    /* What was read in time is kept. */
    process_table_executed(table, child, "next", monotonic_ns());
    assert_string_equal(command_at(table, child, executed_ns), "sh -c " SCRIPT);

    close(shell);
    process_table_free(table);
    broker_disconnect(context.broker);
    waitpid(child, NULL, 0);
    waitpid(server, NULL, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_samples_before_exec_are_not_named_for_the_next_program),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
