#include "report/idle.h"

#include "base/clock.h"
#include "base/containers.h"

#define PARKED_SHARE 0.98

bool *idle_find_parked(const struct profile *profile)
{
    size_t count = arrlenu(profile->threads);
    struct cost *costs = xcalloc(count, sizeof(*costs));
    array_each (sample, &*profile->samples)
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
    if (sample->kind < SAMPLE_WAIT_DISK || thread->tid == profile->processes[thread->process].pid)
        return false;
    return trace->idle_worker ||
           (sample->kind == SAMPLE_WAIT_LOCK && (!trace->user_depth || parked[sample->thread]));
}
