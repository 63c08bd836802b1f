#include "report/advice/pool_findings.h"

#include <math.h>

#include "base/containers.h"

#define LEAST_CROWDED 0.3 /* of CPU time */
#define LEAST_LAUNCH 0.2  /* of the time in loops' bodies */
#define LEAST_LAUNCH_SAMPLES 20
#define OVERWHELMING 30 /* times as long in loops as in their bodies */
#define LEAST_POOL_IDLE 0.2
#define LEAST_SERIAL 0.4   /* of the run's work, as it is */
#define LEAST_PARALLEL 0.1 /* of that work, on one thread */

/* For the caller to free; NULL if fewer threads in a pool would not help. */
static char *choose_setting(const struct crowding *crowding)
{
    size_t each = (size_t)fmax(1, floor(crowding->cpus / (double)crowding->processes + 0.1));
    if (crowding->is_nested && crowding->blas_threads > crowding->numba_threads)
        return xasprintf("%s=1", crowding->blas_setting);
    if (crowding->numba_threads > each)
        return xasprintf("NUMBA_NUM_THREADS=%zu", each);
    return crowding->blas_threads > each && !crowding->is_nested
               ? xasprintf("%s=%zu", crowding->blas_setting, each)
               : NULL;
}

static bool find_crowding(struct finder *finder)
{
    const struct crowding *crowding = &finder->pools.crowding;
    double share = crowding->time.seconds / finder->measures->cpu;
    char *setting =
        share >= LEAST_CROWDED && crowding->time.place.function ? choose_setting(crowding) : NULL;
    if (!setting)
        return false;
    bool is_blas = !starts_with(setting, "NUMBA");
    char *cause =
        is_blas && crowding->is_nested
            ? xstrdup("BLAS runs threads of its own inside a parallel loop")
        : crowding->processes > 1
            ? xasprintf("each of %zu processes has a pool of its own", crowding->processes)
            : xasprintf("%s pool is too large", is_blas ? "BLAS's" : "Numba's");
    struct finding finding = {
        .code = "oversubscribed",
        .place = crowding->time.place,
        .share = share,
        .rank = fmax(LEAST_SPEEDUP, 1 / fmax(1 - crowding->idle / crowding->time.seconds, 0.05)),
        .message = xasprintf("%.1f threads want a CPU at a time, but the program has %.2g, as %s. "
                             "They hold one another up. Set %s.",
                             crowding->threads, crowding->cpus, cause, setting),
        .cure = setting,
    };
    finder_add_plain(finder, finding);
    free(cause);
    return true;
}

/* A busy machine keeps the launcher inside for longer too, but gives it no more to hand out. */
static bool find_too_fine(struct finder *finder)
{
    const struct numba_pool *pool = &finder->pools.numba;
    const struct measures *measures = finder->measures;
    double least = tally_seconds(measures->tally, LEAST_LAUNCH_SAMPLES);
    bool launches_much = pool->launch.seconds >= fmax(LEAST_LAUNCH * pool->body.seconds, least) &&
                         pool->inside >= pool->body.seconds;
    if (!launches_much && pool->inside < OVERWHELMING * fmax(pool->body.seconds, least / 2))
        return false;
    double overhead = 1 - pool->busiest / pool->inside;
    struct finding finding = {
        .code = "too_fine",
        .place = pool->launch.is_projects ? pool->launch.place : (struct place){0},
        .share = overhead,
        .message = xasprintf("This parallel loop is too small to pay for waking the threads, which "
                             "takes %.0f%% of its time. Run it serially, or make a loop around it "
                             "the parallel one:",
                             100 * overhead),
        .cure = xstrdup("run it serially, without parallel=True"),
    };
    double start_up =
        measures->cpu - tally_seconds(measures->tally, measures->tally->phases[PHASE_WORK]);
    double saved = fmin(pool->inside, measures->own_wall - start_up - pool->serial.seconds);
    finder_add(finder, finding, (struct gain){saved, measures->cpu});
    return true;
}

/* Uneven CPU time alone may be a busy machine's doing, so the idling must be seen as well. */
static void find_idle_workers(struct finder *finder)
{
    const struct measures *measures = finder->measures;
    struct sighting most = evidence_strongest(measures->evidence, CLUE_PARALLEL, EXTENT_PROGRAM);
    if (most.seconds <= 0)
        return;
    uint32_t process = measures->tally->profile->threads[most.thread].process;
    struct pool pool = evidence_pool(measures->evidence, process);
    double saved =
        most.on_one_thread - (pool.work + finder->pools.numba.starved) / (double)pool.threads;
    double share = saved / most.on_one_thread;
    if (share < LEAST_POOL_IDLE || pool.idle < saved / 2)
        return;
    struct finding finding = {
        .code = "idle_workers",
        .place = most.place,
        .share = share,
        .message = xasprintf("The %zu parallel workers are idle for %.0f%% of the loop. Share its "
                             "work out evenly:",
                             pool.threads, 100 * share),
        .cure = xstrdup("share the work out evenly"),
    };
    finder_add(finder, finding, (struct gain){saved, 0});
}

static void find_serial_part(struct finder *finder)
{
    const struct numba_pool *pool = &finder->pools.numba;
    double serial = pool->serial.seconds, alone = serial + pool->body.seconds;
    double share = serial / (serial + pool->busiest);
    if (pool->workers < 2 || !pool->serial.is_projects || share < LEAST_SERIAL ||
        pool->body.seconds < LEAST_PARALLEL * alone || finder_has(finder, "not_parallel", 0))
        return;
    struct finding finding = {
        .code = "serial_part",
        .place = pool->serial.place,
        .share = share,
        .message =
            xasprintf("%.0f%% of the work's time is serial, and this line has the most of "
                      "that. So %zu threads are only %.1f× as fast as one, and no number "
                      "can be over %.1f×. Shorten the serial part, or make it parallel:",
                      100 * share, pool->workers, alone / (serial + pool->busiest), alone / serial),
        .cure = xstrdup("shorten the serial part, or make it parallel"),
    };
    finder_add(finder, finding, (struct gain){serial, serial});
}

void find_pool_faults(struct finder *finder)
{
    if (find_crowding(finder) || find_too_fine(finder))
        return;
    find_idle_workers(finder);
    find_serial_part(finder);
}
