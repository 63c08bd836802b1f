#include <fcntl.h>
#include <string.h>

#include "base/containers.h"
#include "broker/launch.h"
#include "cli/cli.h"
#include "cli/diff.h"
#include "version.h"

/* The privileged part, as jitline starts it through sudo. */
static int command_broker(int argc, char **argv)
{
    struct error err;
    if (argc != 2)
        return cli_usage_error("", "'broker' is for jitline's own use");
    return broker_answer(argv[1], &err) ? cli_fail(&err) : 0;
}

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *purpose; /* NULL keeps it out of the help */
} commands[] = {
    {"run", command_run, "launch a command and profile it with its children"},
    {"record", command_record, "attach to running processes"},
    {"dump", command_dump, "print every thread's stack, now"},
    {"report", command_report, "show or export a recording"},
    {"diff", command_diff, "compare two recordings, by function and by line"},
    {"trim", command_trim, "cut part of a recording, or of a directory of them, into one file"},
    {"top", command_top, "watch containers, processes, functions and lines live"},
    {"agent", command_agent, "profile without end, into rotating recordings or to a server"},
    {"perf-map", command_perf_map, "print a perf map of a process's Numba code, for other tools"},
    {"doctor", command_doctor, "say what works here, what does not, and the remedy"},
    {"broker", command_broker, NULL},
};

static int print_help(void)
{
    puts("Usage: jitline COMMAND [OPTIONS]\n"
         "A sampling profiler that shows the true lines of Numba and other JIT code.\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (commands[i].purpose)
            printf("  %-10s %s\n", commands[i].name, commands[i].purpose);
    }
    return puts("\n'jitline COMMAND --help' lists a command's options.") < 0;
}

/* Otherwise the recording could be opened as descriptor 2, and be printed into. */
static void fill_closed_streams(void)
{
    for (int fd = 0; fd <= 2; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR | O_CLOEXEC);
    }
}

int main(int argc, char **argv)
{
    fill_closed_streams();
    if (argc < 2)
        return cli_usage_error("", "no command given");
    if (strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "--help") == 0 ||
        strcmp(argv[1], "help") == 0)
        return print_help();
    if (strcmp(argv[1], "-V") == 0 || strcmp(argv[1], "--version") == 0)
        return puts("jitline " JITLINE_VERSION) < 0;
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(argv[1], commands[i].name) == 0)
            return commands[i].run(argc - 1, argv + 1);
    }
    return cli_usage_error("", "unknown command '%s'", argv[1]);
}
