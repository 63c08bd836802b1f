#include "broker/sandbox/share.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/clock.h"

#define PERIOD_NS (90 * NS_PER_MS) /* CPU time is counted in steps of 10 ms */
#define LEAST_SHARE 0.4
#define MOST_SHARE 0.65
#define HIGHEST_NICE (-20)
#define STEPS_TO_DOUBLE 3

struct sandbox_share sandbox_share_begin(void)
{
    int nice = getpriority(PRIO_PROCESS, 0);
    return (struct sandbox_share){nice, nice, monotonic_ns(), 0};
}

static void set_nice(struct sandbox_share *share, pid_t helper, int nice)
{
    char text[16];
    nice = nice < HIGHEST_NICE ? HIGHEST_NICE : nice;
    /* The keeper must not wait behind what it watches. */
    if (nice == share->nice || setpriority(PRIO_PROCESS, 0, nice))
        return;
    setpriority(PRIO_PROCESS, (id_t)helper, nice);
    share->nice = nice;
    /* Where the scheduler groups by session, a priority counts only within the session. */
    snprintf(text, sizeof(text), "%d", nice < 0 ? nice : 0);
    sandbox_write_setting(AT_FDCWD, "/proc/self/autogroup", text);
}

void sandbox_share_keep(struct sandbox_share *share, pid_t helper,
                        const struct sandbox_usage *usage)
{
    uint64_t now = monotonic_ns();
    if (now - share->judged_ns < PERIOD_NS)
        return;
    double used =
        ((double)usage->cpu_ns - (double)share->cpu_ns) / (double)(now - share->judged_ns);
    if (used < LEAST_SHARE && usage->wants_cpu)
        set_nice(share, helper, share->nice - (used < LEAST_SHARE / 2 ? STEPS_TO_DOUBLE : 1));
    else if (used > MOST_SHARE && share->nice < share->ordinary)
        set_nice(share, helper, share->nice + 1);
    share->judged_ns = now;
    share->cpu_ns = usage->cpu_ns;
}
