#include "report/analysis/idle.h"

#include <fnmatch.h>

#include "base/clock.h"
#include "base/containers.h"

#define PARKED_SHARE 0.98

/* Where the helpers of multiprocessing, concurrent.futures and loky ask for their next job. */
static const char *const job_loops[] = {
    "*resource_tracker.main",
    "multiprocessing.forkserver.main",
    "multiprocessing.pool.worker",
    "multiprocessing.pool.*_handle_results",
    "multiprocessing.pool.*_wait_for_updates",
    "*process*._process_worker",
    "*process*.*wait_result_broken_or_wakeup",
    NULL,
};

/* What they ask through. Sending is not among it: that waits for someone who is slow. */
static const char *const receivers[] = {
    "multiprocessing.queues.*get",
    "multiprocessing.connection.*recv*",
    "multiprocessing.connection.*poll",
    "multiprocessing.connection.wait",
    "*.synchronize.*__enter__",
    "selectors.*",
    NULL,
};

static bool is_among(const char *const *globs, const char *name)
{
    while (*globs && fnmatch(*globs, name, 0) != 0)
        globs++;
    return *globs;
}

static bool waits_for_a_job(const struct profile *profile, const struct trace *trace)
{
    for (size_t i = trace->depth; i-- > 0;) {
        const struct function_row *function = frame_function(profile, trace->frames[i]);
        if (function->kind == KIND_PYTHON && !is_among(receivers, function->name))
            return is_among(job_loops, function->name);
    }
    return false;
}

bool *idle_find_parked(const struct profile *profile)
{
    size_t count = arrlenu(profile->threads);
    struct cost *costs = xcalloc(count, sizeof(*costs));
    array_each (sample, profile->samples)
        cost_add_sample(&costs[sample->row.thread], &sample->row);
    bool *parked = xcalloc(count, sizeof(*parked));
    for (size_t i = 0; i < count; i++) {
        double cpu_ns = (double)cost_cpu(&costs[i]) * NS_PER_S / profile->capture.hz;
        /* Waits for a CPU or the GIL are other threads' doing. */
        double own_ns = cpu_ns + (double)(cost_blocked_ns(&costs[i]) - costs[i].waits[WAIT_GIL]);
        parked[i] = (double)costs[i].waits[WAIT_LOCK] > PARKED_SHARE * own_ns;
    }
    free(costs);
    return parked;
}

bool wait_is_idle(const struct profile *profile, const bool *parked, const struct trace *trace,
                  const struct sample_row *sample)
{
    const struct thread_row *thread = &profile->threads[sample->thread];
    bool on_lock = sample->kind == SAMPLE_WAIT_LOCK || sample->kind == SAMPLE_WAIT_TIMED_LOCK;
    if ((sample->kind == SAMPLE_WAIT_NETWORK || on_lock) && waits_for_a_job(profile, trace))
        return true;
    if (!sample_is_wait(sample->kind) || thread->tid == profile->processes[thread->process].pid)
        return false;
    return trace->idle_worker || (on_lock && (!trace->user_depth || parked[sample->thread]));
}
