/* jitline doctor: what works here, what does not, and the remedy. */
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/plain_text.h"
#include "broker/launch.h"
#include "broker/sandbox/privileges.h"
#include "cli/cli.h"
#include "cli/target.h"
#include "doctor/checkup.h"

static const char help[] =
    "Usage: jitline doctor [-p PID] [--no-sudo]\n"
    "Say what works here, what does not, and the remedy. Exits 1 if nothing can be sampled.\n\n"
    "  -p, --pid PID         also check this process's Python, Numba, symbols and lines\n"
    "      --no-sudo         check what works without root\n"
    "  -h, --help            print this\n";

static void print_finding(void *context, const char *topic, enum health health,
                          const struct error *finding)
{
    static const char *const words[] = {"ok", "limited", "FAILED"};
    bool *failed = context;
    char *message = plain_text(finding->message, strlen(finding->message));
    printf("%-8s %-14s %s\n", words[health], topic, message);
    if (finding->remedy[0])
        printf("%-8s %-14s %s\n", "", "", finding->remedy);
    free(message);
    *failed |= health == HEALTH_FAILED;
}

static int examine(struct scope *scope, bool may_use_sudo)
{
    struct error err;
    bool failed = false, has_target = scope->pid_count;
    struct checkup checkup = {print_finding, &failed};
    int socket = broker_launch(may_use_sudo, &err);
    if (socket < 0)
        return cli_fail(&err);
    checkup_host(&checkup);
    if (!has_target)
        scope->pids[scope->pid_count++] = getpid();

    struct broker *broker = broker_connect(socket);
    if (broker_set_scope(broker, scope, &err)) {
        print_finding(&failed, "process", HEALTH_FAILED, &err);
    } else {
        checkup_sampling(&checkup, broker, scope->pids[0]);
        privileges_become_invoker();
        privileges_drop();
        if (has_target) {
            cli_confine(0);
            checkup_process(&checkup, broker, scope->pids[0]);
        }
    }
    broker_disconnect(broker);
    return failed;
}

int command_doctor(int argc, char **argv)
{
    static const struct option names[] = {
        {"pid", required_argument, NULL, 'p'},
        {"no-sudo", no_argument, NULL, 'S'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    struct scope scope = {.kind = SCOPE_PROCESSES};
    bool may_use_sudo = true;
    for (int option; (option = getopt_long(argc, argv, ":p:h", names, NULL)) > 0;) {
        if (option == 'h')
            return fputs(help, stdout) < 0;
        if (option == 'S')
            may_use_sudo = false;
        else if (option != 'p')
            return cli_bad_option("doctor", option, argv);
        else if (target_parse_pids(&scope, "doctor", optarg))
            return EXIT_USAGE;
    }
    if (optind < argc || scope.pid_count > 1)
        return cli_usage_error("doctor", "give at most one process, with -p");
    return examine(&scope, may_use_sudo);
}
