#include "report/advice/stretches.h"

#include <math.h>

#include "base/clock.h"
#include "base/sort.h"

/* What the capture measured of the chosen processes in one interval. */
struct measured {
    size_t processes;
    bool is_unknown;
    double blocked, active; /* added up */
};

static int compare_waits(const void *left, const void *right)
{
    const struct blocked_wait *a = left, *b = right;
    return descending(b->interval, a->interval) ?: descending(b->thread, a->thread);
}

static int compare_uses(const void *left, const void *right)
{
    return descending(((const struct cpu_use *)right)->interval,
                      ((const struct cpu_use *)left)->interval);
}

static double length_of(const struct interval_row *interval)
{
    return interval->end_ns > interval->start_ns
               ? (double)(interval->end_ns - interval->start_ns) / NS_PER_S
               : 0;
}

/* By interval. The caller frees it. */
static struct measured *measure_processes(const struct profile *profile, const struct query *query)
{
    bool *kept = xcalloc(arrlenu(profile->processes), sizeof(*kept));
    for (uint32_t id = 1; id < arrlenu(profile->threads); id++)
        kept[profile->threads[id].process] |= query_keeps_thread(query, profile, id);
    struct measured *measured = xcalloc(arrlenu(profile->intervals), sizeof(*measured));
    array_each (usage, profile->usages) {
        if (!kept[usage->row.process])
            continue;
        struct measured *sum = &measured[usage->interval];
        double blocked = (double)usage->row.blocked_ns / NS_PER_S;
        sum->processes++;
        sum->is_unknown |= blocked < 0;
        sum->blocked += blocked;
        sum->active += length_of(&profile->intervals[usage->interval]) - blocked;
    }
    free(kept);
    return measured;
}

/*
 * The capture measures it for the whole target and for each process. For any other choice of
 * threads, and in older recordings, we have only figures that it cannot be below.
 */
static double blocked_in(const struct stretch *stretch, const struct query *query,
                         const struct interval_row *interval, struct measured measured)
{
    double of_target = (double)interval->blocked_ns / NS_PER_S, wanted = 0;
    if (of_target >= 0 && !query->pids && !query->containers && !query->threads)
        return of_target;
    bool is_known = measured.processes && !measured.is_unknown;
    if (is_known && measured.processes == 1 && !query->threads)
        return measured.blocked;
    for (size_t i = 0; i < stretch->use_count; i++)
        wanted += stretch->uses[i].ran + stretch->uses[i].ready;
    return fmax(of_target, stretch->seconds - (is_known ? fmin(wanted, measured.active) : wanted));
}

struct stretch *stretches_make(const struct profile *profile, const struct query *query,
                               struct blocked_wait *waits, struct cpu_use *uses)
{
    SORT(waits, compare_waits);
    SORT(uses, compare_uses);
    struct measured *measured = measure_processes(profile, query);
    struct stretch *stretches = NULL;
    size_t wait = 0, use = 0;
    for (uint32_t id = 0; id < arrlenu(profile->intervals); id++) {
        const struct interval_row *interval = &profile->intervals[id];
        struct stretch stretch = {
            .seconds = length_of(interval),
            .waits = waits ? waits + wait : NULL,
            .uses = uses ? uses + use : NULL,
        };
        double waited = 0;
        for (; wait < arrlenu(waits) && waits[wait].interval == id; stretch.wait_count++)
            waited += waits[wait++].seconds;
        for (; use < arrlenu(uses) && uses[use].interval == id; use++)
            stretch.use_count++;
        if (!id || !query_keeps_interval(query, interval))
            continue;
        /* Time before the chosen threads began, or after they ended, is not theirs. */
        double most = profile->capture.measured_waits ? waited : stretch.seconds;
        stretch.blocked = fmax(0, fmin(blocked_in(&stretch, query, interval, measured[id]),
                                       fmin(most, stretch.seconds)));
        arrput(stretches, stretch);
    }
    free(measured);
    return stretches;
}
