/*
 * A thread's timer has two faults, which say what "calm" must mean. It is stopped and started at
 * every context switch. And it first fires after a whole period, so the last part of a period is
 * never sampled in any thread, which for a brief or a dozing one is all its time.
 */
#include "capture/collector/timers.h"

#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/containers.h"
#include "capture/collector/cpus.h"
#include "capture/collector/usage.h"

#define LEAST_HZ 200 /* below it, the CPUs' timers cost less than watching the threads does */
#define MOST_THREADS 1024
#define FEW_THREADS 4
#define SAMPLES_A_THREAD 100
#define SPARE_SWITCHES_PART 10 /* of the sampling rate */
#define FIRST_LOOK_NS (100 * NS_PER_MS)
#define LOOK_NS NS_PER_S
#define LONGEST_PROBATION_NS (64 * NS_PER_S)

struct listing {
    struct usage_record *threads;
    size_t count;
    uint64_t time_ns;
};

struct timers {
    struct timers_options options;
    struct cpus *cpus;
    uint64_t period_ns;
    int *followed;       /* the threads' perf events, or none */
    struct listing calm; /* from when the target has been so */
    uint64_t started_ns, probation_ns, next_look_ns;
};

static struct listing list_threads(const struct timers *timers)
{
    struct listing listing = {.time_ns = monotonic_ns()};
    listing.threads = usage_list_threads(timers->options.threads_link, &listing.count);
    return listing;
}

static void close_followed(struct timers *timers)
{
    array_each (event, timers->followed)
        close(*event);
    arrfree(timers->followed);
}

void timers_free(struct timers *timers)
{
    if (!timers)
        return;
    close_followed(timers);
    cpus_free(timers->cpus);
    free(timers->calm.threads);
    free(timers);
}

struct timers *timers_start(const struct timers_options *options, struct error *err)
{
    struct timers *timers = xcalloc(1, sizeof(*timers));
    timers->options = *options;
    timers->options.may_follow &= options->hz >= LEAST_HZ;
    timers->period_ns = NS_PER_S / options->hz;
    timers->started_ns = monotonic_ns();
    timers->probation_ns = FIRST_LOOK_NS;
    timers->cpus = cpus_new(options->broker, options->events, options->hz, options->faults);
    sampler_choose_timers(options->sampler, timers->period_ns);
    if (cpus_sample(timers->cpus, err) >= 0)
        return timers;
    timers_free(timers);
    return NULL;
}

bool timers_meet_new_cpus(struct timers *timers)
{
    return cpus_sample(timers->cpus, NULL) > 0;
}

static bool has_been_calm(const struct timers *timers, const struct listing *now)
{
    const struct listing *then = &timers->calm;
    if (!now->count || now->count > MOST_THREADS || now->count != then->count)
        return false;
    uint64_t cpu_ns = 0, switches = 0, threads_run = 0;
    for (size_t i = 0; i < now->count; i++) {
        if (now->threads[i].tid != then->threads[i].tid)
            return false;
        cpu_ns += now->threads[i].cpu_ns - then->threads[i].cpu_ns;
        switches += now->threads[i].switches - then->threads[i].switches;
        threads_run += now->threads[i].cpu_ns != then->threads[i].cpu_ns;
    }
    uint64_t samples = cpu_ns / timers->period_ns;
    uint64_t periods = (now->time_ns - then->time_ns) / timers->period_ns;
    return threads_run <= FEW_THREADS + samples / SAMPLES_A_THREAD &&
           switches <= samples + periods / SPARE_SWITCHES_PART;
}

static bool add_event(struct timers *timers, enum sampled_event kind, uint32_t tid, uint64_t period)
{
    int event = broker_open_event(timers->options.broker, kind, (int)tid, period, NULL);
    if (event >= 0)
        arrput(timers->followed, event);
    return event >= 0 && ioctl(event, PERF_EVENT_IOC_ENABLE, 0) == 0;
}

/* Both kinds run for a moment. A nanosecond in their periods tells the sampler which to heed. */
static bool follow(struct timers *timers, const struct listing *listing)
{
    uint64_t period_ns = timers->period_ns + 1;
    for (size_t i = 0; i < listing->count; i++) {
        uint32_t tid = listing->threads[i].tid;
        bool is_idle = listing->threads[i].cpu_ns == timers->calm.threads[i].cpu_ns;
        if (!add_event(timers, SAMPLED_THREAD_TIME, tid, period_ns) ||
            (is_idle && listing->count > FEW_THREADS &&
             !add_event(timers, SAMPLED_THREAD_SWITCHES, tid, 1)))
            return false;
    }
    if (sampler_take_unrest(timers->options.sampler))
        return false;
    sampler_choose_timers(timers->options.sampler, period_ns);
    cpus_set_resting(timers->cpus, true);
    return true;
}

/* Each change loses a sample or so, and so each must be earned by a longer calm than the last. */
static void stop_following(struct timers *timers)
{
    cpus_set_resting(timers->cpus, false);
    sampler_choose_timers(timers->options.sampler, timers->period_ns);
    close_followed(timers);
    timers->probation_ns = MIN(MAX(2 * timers->probation_ns, LOOK_NS), LONGEST_PROBATION_NS);
}

static void start_calm(struct timers *timers, struct listing listing)
{
    free(timers->calm.threads);
    timers->calm = listing;
}

static void look(struct timers *timers, bool had_unrest)
{
    struct listing now = list_threads(timers);
    bool is_calm =
        !had_unrest && has_been_calm(timers, &now) && !events_throttles(timers->options.events);
    if (timers->followed || !is_calm) {
        if (timers->followed && !is_calm)
            stop_following(timers);
        start_calm(timers, now);
    } else {
        if (now.time_ns - timers->calm.time_ns >= timers->probation_ns) {
            if (!follow(timers, &now))
                stop_following(timers);
            start_calm(timers, list_threads(timers)); /* our own work may have displaced them */
        }
        free(now.threads);
    }
    timers->next_look_ns =
        now.time_ns + MIN(MAX((now.time_ns - timers->started_ns) / 2, FIRST_LOOK_NS), LOOK_NS);
}

uint64_t timers_review(struct timers *timers)
{
    if (!timers->options.may_follow)
        return UINT64_MAX;
    bool is_due = monotonic_ns() >= timers->next_look_ns;
    bool had_unrest = (is_due || timers->followed) && sampler_take_unrest(timers->options.sampler);
    if (had_unrest && timers->followed) /* before the look, which takes a while on a large host */
        stop_following(timers);
    if (had_unrest || is_due)
        look(timers, had_unrest);
    uint64_t now = monotonic_ns();
    return timers->next_look_ns > now ? timers->next_look_ns - now : 0;
}
