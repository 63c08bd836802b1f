#include "capture/collector/cpus.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/slurp.h"

#define STEP_PARTS 16 /* of a period, by one of which two timers may differ */
#define LONGEST_SPIN_NS (2 * NS_PER_MS)
#define RESTING_PERIOD_NS (3600 * NS_PER_S) /* a disabled event would not report on processes */
#define MOST_CPUS 8192

struct timer {
    int event;       /* which `events` owns */
    uint64_t ran_ns; /* by the last look */
    int *fault_events;
};

struct cpus {
    struct broker *broker;
    struct events *events;
    unsigned hz;
    struct fault_periods faults;
    bool are_resting;
    struct {
        int key; /* a CPU */
        struct timer value;
    } * sampled;
};

struct cpus *cpus_new(struct broker *broker, struct events *events, unsigned hz,
                      struct fault_periods faults)
{
    struct cpus *cpus = xcalloc(1, sizeof(*cpus));
    *cpus = (struct cpus){broker, events, hz, .faults = faults};
    return cpus;
}

static void close_fault_events(struct timer *timer)
{
    array_each (event, timer->fault_events)
        close(*event);
    arrfree(timer->fault_events);
}

void cpus_free(struct cpus *cpus)
{
    if (!cpus)
        return;
    map_each (cpu, cpus->sampled)
        close_fault_events(&cpu->value);
    hmfree(cpus->sampled);
    free(cpus);
}

int *cpus_parse_list(const char *list)
{
    int *numbers = NULL;
    for (char *end; *list >= '0' && *list <= '9'; list = end + (*end == ',')) {
        long first = strtol(list, &end, 10);
        long last = *end == '-' ? strtol(end + 1, &end, 10) : first;
        for (long cpu = first; cpu <= last && cpu < MOST_CPUS; cpu++)
            arrput(numbers, (int)cpu);
    }
    return numbers;
}

static int *online_cpus(void)
{
    int fd = open("/sys/devices/system/cpu/online", O_RDONLY | O_CLOEXEC);
    char *list = slurp(fd, MOST_CPUS * sizeof("8192,"), NULL);
    int *online = cpus_parse_list(list ? list : "");
    for (int cpu = 0; !list && cpu < get_nprocs_conf(); cpu++)
        arrput(online, cpu);
    free(list);
    return online;
}

/*
 * The kernel stops a CPU's events when it goes off line, and does not restart them when it comes
 * back. So ask the event, whose count is the nanoseconds for which it has run.
 */
static bool has_run(struct timer *timer)
{
    uint64_t before = timer->ran_ns;
    return read(timer->event, &timer->ran_ns, sizeof(before)) == sizeof(before) &&
           timer->ran_ns != before;
}

static void drop_stopped(struct cpus *cpus)
{
    for (ptrdiff_t i = hmlen(cpus->sampled) - 1; i >= 0; i--) {
        if (!has_run(&cpus->sampled[i].value)) {
            events_remove(cpus->events, cpus->sampled[i].value.event);
            close_fault_events(&cpus->sampled[i].value);
            (void)hmdel(cpus->sampled, cpus->sampled[i].key);
        }
    }
}

static bool sample_faults(struct cpus *cpus, int cpu, enum sampled_event kind, uint64_t period,
                          struct error *err)
{
    if (!period)
        return true;
    int event = broker_open_event(cpus->broker, kind, cpu, period, err);
    struct timer *timer = &hmgetp(cpus->sampled, cpu)->value;
    if (event >= 0)
        arrput(timer->fault_events, event);
    return event >= 0;
}

/* Returns how many CPUs it started on, or -1. */
static int sample_cpu(struct cpus *cpus, int cpu, struct error *err)
{
    if (hmgeti(cpus->sampled, cpu) >= 0)
        return 0;
    int event = broker_open_event(cpus->broker, SAMPLED_CPU_TIME, cpu, NS_PER_S / cpus->hz, err);
    if (event < 0)
        return errno == ENODEV ? 0 : -1;
    if (events_add(cpus->events, event, err))
        return -1;
    hmput(cpus->sampled, cpu, ((struct timer){.event = event}));
    if (!(sample_faults(cpus, cpu, SAMPLED_MINOR_FAULTS, cpus->faults.minor, err) &&
          sample_faults(cpus, cpu, SAMPLED_MAJOR_FAULTS, cpus->faults.major, err)))
        return -1;
    return 1;
}

/*
 * A thread that a timer wakes every few milliseconds is sampled at a slowly drifting point of its
 * work. That evens out only if the point stays the same when the thread moves to another CPU.
 */
static void restart_in_step(struct cpus *cpus)
{
    uint64_t period = cpus->are_resting ? RESTING_PERIOD_NS : NS_PER_S / cpus->hz,
             start = monotonic_ns();
    map_each (entry, cpus->sampled) {
        uint64_t now = monotonic_ns(), late = (now - start) % period;
        if (late > period / STEP_PARTS && period <= LONGEST_SPIN_NS)
            while (monotonic_ns() < now + period - late)
                continue;
        ioctl(entry->value.event, PERF_EVENT_IOC_PERIOD, &period); /* this restarts it */
    }
}

int cpus_sample(struct cpus *cpus, struct error *err)
{
    drop_stopped(cpus);
    int started = 0, *online = online_cpus();
    for (ptrdiff_t i = 0; i < arrlen(online) && started >= 0; i++) {
        int more = sample_cpu(cpus, online[i], err);
        started = more < 0 ? -1 : started + more;
    }
    arrfree(online);
    if (started > 0)
        restart_in_step(cpus);
    return started;
}

void cpus_set_resting(struct cpus *cpus, bool resting)
{
    cpus->are_resting = resting;
    restart_in_step(cpus);
}
