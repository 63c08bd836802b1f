#include "report/advice/bound.h"

#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/containers.h"

#define LEAST_THROTTLED 0.2 /* of wall time */
#define LEAST_GIL 0.5       /* of CPU time */
#define LEAST_GIL_OF_READY 0.1
#define LEAST_KERNEL 0.4 /* of CPU time */
#define MOST 0.5
#define MOST_ON_MEMORY_FOR_ARITHMETIC 0.3
#define MANY_MISSES 3e6 /* a second; at about 100 ns each, a third of the time */
#define LEAST_OF_COUNTED 0.9
#define LEAST_COUNTED 0.25

static const struct {
    const char *name, *words;
} bounds[BOUND_COUNT] = {
    [BOUND_QUOTA] = {"cpu_quota", NULL},
    [BOUND_GIL] = {"gil", NULL},
    [BOUND_SWAPPING] = {"swapping", "waiting for pages from swap or a mapped file"},
    [BOUND_DISK] = {"disk", "waiting for the disk"},
    [BOUND_NETWORK] = {"network", "waiting for the network or a pipe"},
    [BOUND_SLEEP] = {"sleep", "sleeping"},
    [BOUND_LOCK] = {"lock", "waiting for a lock"},
    [BOUND_WAITING] = {"waiting", "waiting"},
    [BOUND_COMPILING] = {"compiling", "by compiling"},
    [BOUND_IMPORTS] = {"imports", "by imports"},
    [BOUND_PAGE_FAULTS] = {"page_faults", "by page faults"},
    [BOUND_SYSTEM_CALLS] = {"system_calls", "by system calls"},
    [BOUND_INTERPRETER] = {"interpreter", "by the interpreter"},
    [BOUND_MEMORY] = {"memory", "by memory access"},
    [BOUND_ARITHMETIC] = {"arithmetic", "by arithmetic"},
    [BOUND_CPU] = {"cpu", ""},
};

const char *bound_name(enum bound bound)
{
    return bounds[bound].name;
}

static double throttled(const struct measures *measures)
{
    const struct usage_tally *usage = measures->usage;
    return fmax(0, (double)usage->containers[usage->most_throttled].throttled_ns / NS_PER_S);
}

/* A quota that a neighbour in the container used up bounds only a program that wanted to run. */
static bool is_throttled(const struct measures *measures)
{
    double least = LEAST_THROTTLED * measures->wall;
    return throttled(measures) >= least &&
           (!measures->tally->profile->capture.measured_waits || measures->ready >= least);
}

/* A lock, or a wait of no known cause, is often for another thread that waits for the real one. */
static enum wait_cause blocking_cause(const struct measures *measures)
{
    static const enum wait_cause order[] = {WAIT_DISK, WAIT_NETWORK, WAIT_SLEEP, WAIT_LOCK};
    const struct cost *busiest = &measures->tally->threads[0].cost;
    for (size_t i = 0; i < COUNT_OF(order) && order[i] != WAIT_LOCK; i++)
        if ((double)busiest->waits[order[i]] / NS_PER_S >= MOST * measures->blocked)
            return order[i];
    for (size_t i = 0; i < COUNT_OF(order); i++)
        if (measures_waited(measures, order[i]) >= MOST * measures->blocked)
            return order[i];
    return WAIT_OTHER;
}

static enum bound wait_bound(const struct measures *measures)
{
    if (!measures->tally->profile->capture.measured_waits)
        return BOUND_UNKNOWN;
    switch (blocking_cause(measures)) {
    case WAIT_DISK:
        return evidence_total(measures->evidence, CLUE_PAGE_IN) >=
                       MOST * measures_waited(measures, WAIT_DISK)
                   ? BOUND_SWAPPING
                   : BOUND_DISK;
    case WAIT_NETWORK:
        return BOUND_NETWORK;
    case WAIT_SLEEP:
        return BOUND_SLEEP;
    case WAIT_LOCK:
        return BOUND_LOCK;
    default:
        return BOUND_WAITING;
    }
}

static enum bound cpu_bound(const struct measures *measures)
{
    const struct evidence *evidence = measures->evidence;
    double compiling =
        evidence_total(evidence, CLUE_COMPILE) + evidence_total(evidence, CLUE_CACHE_LOAD);
    double importing = evidence_total(evidence, CLUE_IMPORT);
    if (compiling + importing >= MOST * measures->cpu)
        return compiling >= importing ? BOUND_COMPILING : BOUND_IMPORTS;

    /* Starting is not what bounds the program, so it is left out of what does. */
    double rest = measures->cpu - compiling - importing;
    double faults = evidence_total(evidence, CLUE_PAGE_FAULT);
    double calls = evidence_total(evidence, CLUE_SYSTEM_CALL);
    if (faults + calls >= LEAST_KERNEL * rest)
        return faults >= calls ? BOUND_PAGE_FAULTS : BOUND_SYSTEM_CALLS;
    if (evidence_total(evidence, CLUE_INTERPRETER) >= MOST * rest)
        return BOUND_INTERPRETER;
    if (measures->on_memory >= MOST * rest)
        return BOUND_MEMORY;
    if (measures->on_arithmetic + evidence_total(evidence, CLUE_MATHS_LIBRARY) >= MOST * rest &&
        measures->on_memory <= MOST_ON_MEMORY_FOR_ARITHMETIC * rest)
        return BOUND_ARITHMETIC;
    return BOUND_CPU;
}

enum bound bound_find(const struct measures *measures)
{
    if (!measures->tally->wall_ns || cost_is_zero(&measures->tally->cost))
        return BOUND_UNKNOWN;
    if (is_throttled(measures))
        return BOUND_QUOTA;
    if (measures->blocked > measures->own_wall * MOST)
        return measures->blocked >= LEAST_BLOCKED_S ? wait_bound(measures) : BOUND_UNKNOWN;
    if (cost_cpu(&measures->tally->cost) < LEAST_EVIDENCE_SAMPLES)
        return BOUND_UNKNOWN;
    /* On a busy machine, even a brief holder may be kept from its CPU while others wait. */
    if (measures_waited(measures, WAIT_GIL) >=
        fmax(LEAST_GIL * measures->cpu, LEAST_GIL_OF_READY * measures->ready))
        return BOUND_GIL;
    return cpu_bound(measures);
}

/* The counter covers every process, so it speaks only for a report that keeps nearly all. */
static bool has_miss_rate(const struct measures *measures)
{
    const struct tally *tally = measures->tally;
    double all = tally_seconds(tally, tally->walked_in_kernel + tally->walked_from_copy);
    return tally->counted_ns && measures->cpu >= LEAST_OF_COUNTED * all &&
           (double)tally->counted_ns / NS_PER_S >= LEAST_COUNTED * measures->cpu;
}

bool bound_is_likely(enum bound bound, const struct measures *measures)
{
    if (bound != BOUND_MEMORY && bound != BOUND_ARITHMETIC)
        return false;
    return !has_miss_rate(measures) ||
           (tally_miss_rate(measures->tally) >= MANY_MISSES) != (bound == BOUND_MEMORY);
}

static size_t busy_threads(const struct tally *tally)
{
    size_t busy = 0;
    array_each (thread, tally->threads)
        busy += cost_cpu(&thread->cost) * 10 >= cost_cpu(&tally->threads[0].cost);
    return busy;
}

char *bound_describe(enum bound bound, const struct measures *measures)
{
    const struct tally *tally = measures->tally;
    if (bound == BOUND_UNKNOWN)
        return tally->profile->capture.measured_waits || measures->blocked <= measures->cpu
                   ? xstrdup("Too little ran to say what bounds it.")
                   : xasprintf("On a CPU for %.0f%% of the time: --waits shows why.",
                               100 * measures->cpu / measures->wall);
    if (bound == BOUND_QUOTA)
        return xstrdup("Bound by a CPU quota.");
    if (bound == BOUND_GIL)
        return xasprintf("Bound by the GIL: threads waited %.2f s for it.",
                         measures_waited(measures, WAIT_GIL));
    if (bound <= BOUND_WAITING)
        return xasprintf("Bound by %s: off the CPU for %.0f%% of the time.", bounds[bound].words,
                         100 * measures->blocked / measures->own_wall);
    size_t busy = busy_threads(tally);
    const char *joint = bound == BOUND_CPU                 ? ""
                        : bound_is_likely(bound, measures) ? ", likely "
                                                           : ", ";
    char misses[64] = "";
    if ((bound == BOUND_MEMORY || bound == BOUND_ARITHMETIC) && has_miss_rate(measures))
        snprintf(misses, sizeof(misses), " (%.1f million cache misses a second)",
                 tally_miss_rate(tally) / 1e6);
    return xasprintf("CPU-bound on %zu thread%s%s%s%s.", busy, busy == 1 ? "" : "s", joint,
                     bounds[bound].words, misses);
}
