/*
 * What the capturing commands share: their options, and the three processes of a capture.
 *
 *   jitline            keeps the user's identity, starts the others, and waits
 *   ├─ jitline-broker  has the privileges
 *   └─ jitline-worker  has none: it reads the targets, writes the recording and prints the summary
 *
 * A fault in the worker, which parses what targets control, thus never changes `run`'s exit status.
 */
#pragma once

#include <getopt.h>
#include <signal.h>
#include <stdio.h>

#include "capture/capture.h"
#include "cli/hook.h"

struct session_options {
    struct capture_options capture;
    const char *output;
    bool quiet;
    bool hides_news; /* of the target's coming and going, for which stderr is not the place */
    bool may_use_sudo;
    bool uses_network;    /* to fetch debug files */
    int ready_fd;         /* gets a newline once samples are being taken; -1 for none */
    bool chose_waits;     /* else they are measured for chosen processes only */
    bool chose_calls;     /* likewise */
    bool chose_memory;    /* likewise, and not with `collect` */
    bool chose_recovery;  /* else it is for chosen processes only, and not with `collect` */
    bool chose_explain;   /* else it is for those only, and with recovery */
    bool chose_arguments; /* else they are masked for chosen processes, and left out for others */
    bool launched;        /* the target is a command that jitline started */
    const char **mine;    /* for the summary: an stb_ds array of globs */
    FILE *summary;        /* where it is printed */
    const struct numba_hook *hook; /* whose notes join the recording, or NULL */
    /* If set, runs in place of capture_run(), and may leave another writer in `*writer`. */
    int (*collect)(struct capture *capture, struct writer **writer, int stop_fd, void *context,
                   struct error *err);
    void *collect_context;
    /* For a snapshot: prints it, in place of the summary. */
    int (*present)(int recording, const struct thread_status *threads, void *context,
                   struct error *err);
    void *present_context;
};

enum {
    OPTION_NO_GDB_JIT = 256,
    OPTION_WAITS,
    OPTION_NO_WAITS,
    OPTION_CALLS,
    OPTION_NO_CALLS,
    OPTION_MEMORY,
    OPTION_NO_MEMORY,
    OPTION_NO_SUDO,
    OPTION_REDUCED,
    OPTION_READY_FD,
    OPTION_DEBUGINFOD,
    OPTION_RECOVER,
    OPTION_NO_RECOVER,
    OPTION_EXPLAIN,
    OPTION_NO_EXPLAIN,
    OPTION_ARGUMENTS,
    OPTION_SUMMARY_MINE,
};

#define DEFAULT_HZ 999

#define SESSION_SHORT_OPTIONS "o:F:qh"
// clang-format off
#define SESSION_LONG_OPTIONS                                                                       \
    {"output", required_argument, NULL, 'o'},                                                      \
    {"frequency", required_argument, NULL, 'F'},                                                   \
    {"quiet", no_argument, NULL, 'q'},                                                             \
    {"waits", no_argument, NULL, OPTION_WAITS},                                                    \
    {"no-waits", no_argument, NULL, OPTION_NO_WAITS},                                              \
    {"calls", no_argument, NULL, OPTION_CALLS},                                                    \
    {"no-calls", no_argument, NULL, OPTION_NO_CALLS},                                              \
    {"memory", no_argument, NULL, OPTION_MEMORY},                                                  \
    {"no-memory", no_argument, NULL, OPTION_NO_MEMORY},                                            \
    {"no-sudo", no_argument, NULL, OPTION_NO_SUDO},                                                \
    {"reduced", no_argument, NULL, OPTION_REDUCED},                                                \
    {"ready-fd", required_argument, NULL, OPTION_READY_FD},                                        \
    {"debuginfod", no_argument, NULL, OPTION_DEBUGINFOD},                                          \
    {"recover-lines", no_argument, NULL, OPTION_RECOVER},                                          \
    {"no-recover-lines", no_argument, NULL, OPTION_NO_RECOVER},                                    \
    {"explain", no_argument, NULL, OPTION_EXPLAIN},                                                \
    {"no-explain", no_argument, NULL, OPTION_NO_EXPLAIN},                                          \
    {"arguments", required_argument, NULL, OPTION_ARGUMENTS},                                      \
    {"mine", required_argument, NULL, OPTION_SUMMARY_MINE},                                        \
    {"no-gdb-jit", no_argument, NULL, OPTION_NO_GDB_JIT},                                          \
    {"help", no_argument, NULL, 'h'}
// clang-format on

#define SESSION_ARGUMENTS_HELP                                                                     \
    "      --arguments WHICH of command lines, to store: all, masked (without credentials) or\n"   \
    "                        none (default: masked for run and -p, else none)\n"

/* The lines of --help for the options above. */
extern const char session_help[];

struct session_options session_defaults(void);

/* Handles what getopt_long() returned for one of those options. Returns 0 or an exit status. */
int session_parse_option(struct session_options *options, const char *command, int option,
                         char **argv);

/* How much of command lines to store, once the scope is set. */
enum arguments session_arguments(const struct session_options *options);

struct session {
    pid_t worker;
    const char *output;
    bool launched, is_snapshot;
};

/* Blocks the signals that a session waits for, which it adds to `watched`. */
void session_block_signals(sigset_t *watched, sigset_t *before);

/* Takes over `broker`. Returns once samples are being taken, or false with the error printed. */
bool session_start(struct session *session, int broker, const struct session_options *options);

/*
 * For a launched command, which may yet fail to start: until this call, the previous recording is
 * only put aside. If there is nothing to record after all, the worker ends and the files go back.
 */
void session_confirm(struct session *session, bool is_running);

/* Passes SIGINT and SIGTERM on to the worker until it has ended. Returns whether all went well. */
bool session_wait(struct session *session);
