#include "broker/breakpoints.h"

#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/sort.h"
#include "broker/perf_events.h"

#define TRIAL_HITS 15

int breakpoints_open(int tid, uint64_t address, struct error *err)
{
    struct perf_event_attr attributes = {
        .size = sizeof(attributes),
        .type = PERF_TYPE_BREAKPOINT,
        .bp_type = HW_BREAKPOINT_X,
        .bp_addr = address,
        .bp_len = sizeof(long),
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_READ,
        .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    return perf_event_open(&attributes, tid, -1, err);
}

static void do_nothing(void)
{
}

int breakpoints_measure_cost(struct error *err)
{
    void (*volatile trial)(void) = do_nothing;
    uint64_t costs[TRIAL_HITS], hits = 0, reading[2] = {0};
    int fd = breakpoints_open(0, (uintptr_t)trial, NULL);
    if (fd >= 0 && ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) == 0) {
        for (size_t i = 0; i < TRIAL_HITS; i++) {
            uint64_t start = monotonic_ns();
            trial();
            costs[i] = monotonic_ns() - start;
        }
        hits = read(fd, reading, sizeof(reading)) > 0 ? reading[0] : 0;
    }
    if (fd >= 0)
        close(fd);
    if (hits != TRIAL_HITS) { /* a hypervisor may accept breakpoints and never raise them */
        error_set(err, "this machine has no hardware breakpoints to spare");
        return error_remedy(err, "Times are right without them. --no-calls leaves this note out.");
    }
    qsort(costs, TRIAL_HITS, sizeof(*costs), by_first_number);
    return (int)(costs[TRIAL_HITS / 2] ?: 1);
}
