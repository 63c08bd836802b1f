#include "cli/recovering.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/plain_text.h"
#include "cli/report.h"

#define POLL_MS 50
#define PATIENCE_NS (3 * NS_PER_S)
#define SHOWN_FUNCTIONS 10
#define ECHO_NS (300 * NS_PER_MS) /* the Ctrl-C that ended the capture may come twice */
#define CLEAR_LINE "\r\033[K"
#define NO_WRAP "\033[?7l"
#define WRAP "\033[?7h"

static void show(const struct recovery_progress *progress, uint64_t elapsed_ns)
{
    char *name = plain_text(progress->function, strlen(progress->function));
    fprintf(stderr, CLEAR_LINE NO_WRAP "%s (Ctrl-C skips): %zu of %zu, %u s  %s" WRAP,
            progress->explains ? "Trying cures" : "Recovering lines", progress->done + 1,
            progress->total, (unsigned)(elapsed_ns / NS_PER_S), name);
    free(name);
}

static void show_functions(int recording)
{
    struct report_options options = {.view = report_view_named("functions"),
                                     .limit = SHOWN_FUNCTIONS};
    if (cli_print_report_of_fd(recording, &options, stderr, NULL) == 0)
        fputs("\nThe report by line follows, once the hot functions have been compiled again.\n\n",
              stderr);
}

bool cli_await_recovery(struct recovery *recovery, struct recovery_wait *wait)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, wait->stop_signal);
    bool visible = wait->shows_progress && isatty(STDERR_FILENO), shown = false, skips = false;
    uint64_t began = monotonic_ns();
    struct recovery_progress progress;

    for (bool is_first = true; recovery_wait(recovery, POLL_MS, &progress); is_first = false) {
        uint64_t elapsed = monotonic_ns() - began;
        int number = sigtimedwait(&signals, NULL, &(struct timespec){0});
        skips = number > 0 && (number != SIGINT || (!is_first && elapsed > ECHO_NS));
        if (skips)
            break;
        if (wait->recording >= 0 && elapsed > PATIENCE_NS) {
            fputs(shown ? CLEAR_LINE : "", stderr);
            show_functions(wait->recording);
            wait->recording = -1;
        }
        if (visible && elapsed > ECHO_NS) {
            show(&progress, elapsed);
            shown = true;
        }
    }
    if (shown)
        fputs(CLEAR_LINE, stderr);
    return !skips;
}
