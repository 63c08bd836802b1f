#include "report/advice/findings.h"

#include <math.h>
#include <string.h>

#include "base/containers.h"
#include "base/sort.h"

enum {
    MOST_FINDINGS = 3
};

#define LEAST_SPEEDUP 1.1
#define GREAT_SPEEDUP 20.0 /* beyond this, the figure is mostly sampling error */
#define LEAST_WAIT 0.25    /* of the run */
#define LEAST_POOL_IDLE 0.3

struct finder {
    const struct measures *measures;
    struct finding *findings;
};

/* The findings that need no more than one clue's share of CPU time. */
static const struct rule {
    const char *code;
    enum clue clue;
    enum extent extent;
    double least;
    const char *what, *remedy;
} rules[] = {
    {"compile", CLUE_COMPILE, EXTENT_PROGRAM, 0.25, "Compiling takes",
     "With cache=True, later runs skip it"},
    {"dispatch", CLUE_DISPATCH, EXTENT_LINE, 0.15, "Numba's dispatch outweighs the body, and takes",
     "Move the loop into Numba"},
    {"allocation", CLUE_ALLOCATION, EXTENT_FUNCTION, 0.15, "Allocating and freeing memory takes",
     "Make arrays once, outside the loop"},
    {"small_arrays", CLUE_NUMPY_SET_UP, EXTENT_FUNCTION, 0.2, "Setting up NumPy's calls takes",
     "Use fewer, larger arrays, or Numba"},
    {"python_loop", CLUE_PYTHON, EXTENT_FUNCTION, 0.3, "Interpreting this function takes",
     "If it is numeric, use Numba or NumPy"},
    {"page_faults", CLUE_PAGE_FAULT, EXTENT_LINE, 0.2, "Page faults take",
     "Reuse memory instead of getting more"},
    {"system_calls", CLUE_SYSTEM_CALL, EXTENT_LINE, 0.25, "System calls take",
     "Make fewer, or move less data"},
};

/* Takes over `advice`. `saved` is the wall time that the remedy could save at best. */
static void add(struct finder *finder, const char *code, struct place place, double share,
                double saved, char *advice)
{
    double whole = finder->measures->own_wall;
    double resolution = tally_seconds(finder->measures->tally, 1);
    double speedup = whole / fmax(whole - saved, resolution);
    if (place.function && speedup >= LEAST_SPEEDUP) {
        struct finding finding = {code,           place.function, place.source, place.line,
                                  fmin(share, 1), speedup,        NULL};
        finding.message = speedup >= GREAT_SPEEDUP
                              ? xasprintf("%s: over %.0f× faster at best.", advice, GREAT_SPEEDUP)
                              : xasprintf("%s: %.1f× faster at best.", advice, speedup);
        arrput(finder->findings, finding);
    }
    free(advice);
}

/* Work that many threads share shortens the run by its share; one thread's, by all its length. */
static double saving(const struct measures *measures, struct sighting sighting)
{
    double running = measures->own_wall - measures->blocked;
    return fmin(running, fmax(sighting.on_one_thread, running * sighting.seconds / measures->cpu));
}

static bool has_loop_finding(const struct finder *finder, uint32_t function)
{
    array_each (finding, finder->findings)
        if (finding->function == function &&
            (strcmp(finding->code, "dispatch") == 0 || strcmp(finding->code, "small_arrays") == 0))
            return true;
    return false;
}

static void apply_rule(struct finder *finder, const struct rule *rule)
{
    const struct measures *measures = finder->measures;
    struct sighting sighting = evidence_strongest(measures->evidence, rule->clue, rule->extent);
    double share = sighting.seconds / measures->cpu;
    if (share < rule->least)
        return;
    /* A loop of calls is interpreted too, and the more exact finding covers it. */
    if (rule->clue == CLUE_PYTHON && has_loop_finding(finder, sighting.place.function))
        return;
    if (rule->clue == CLUE_DISPATCH &&
        sighting.seconds <=
            evidence_within(measures->evidence, CLUE_BODY, EXTENT_LINE, sighting.place))
        return;
    /* Where pages come from the disk, that is the finding, and it has another remedy. */
    if (rule->clue == CLUE_PAGE_FAULT &&
        evidence_within(measures->evidence, CLUE_PAGE_IN, EXTENT_LINE, sighting.place) >=
            sighting.seconds)
        return;
    /* Memory is freed on the line of its last use, which is not the line to change. */
    if (rule->clue == CLUE_ALLOCATION) {
        struct place place =
            evidence_strongest(measures->evidence, CLUE_NEW_MEMORY, EXTENT_FUNCTION).place;
        if (place.function == sighting.place.function)
            sighting.place = place;
    }
    /* Either remedy also takes the interpreter out of the loop. */
    if (rule->clue == CLUE_DISPATCH || rule->clue == CLUE_NUMPY_SET_UP) {
        double loop =
            evidence_within(measures->evidence, CLUE_PYTHON, EXTENT_FUNCTION, sighting.place);
        sighting.on_one_thread *= 1 + loop / sighting.seconds;
        sighting.seconds += loop;
    }
    add(finder, rule->code, sighting.place, share, saving(measures, sighting),
        xasprintf("%s %.0f%% of CPU time. %s", rule->what, 100 * share, rule->remedy));
}

static void find_memory(struct finder *finder)
{
    const struct measures *measures = finder->measures;
    double share = measures->memory.seconds / measures->cpu;
    add(finder, "memory", measures->memory.place, share, saving(measures, measures->memory),
        xasprintf("Loads and stores take %.0f%% of CPU time. Read in order, or keep the data "
                  "smaller",
                  100 * share));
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
    double saved = most.on_one_thread - pool.work / (double)pool.threads;
    double share = saved / most.on_one_thread;
    if (share >= LEAST_POOL_IDLE && pool.idle >= saved / 2)
        add(finder, "idle_workers", most.place, share, saved,
            xasprintf("The %zu parallel workers are idle for %.0f%% of the loop. Share its work "
                      "out evenly",
                      pool.threads, 100 * share));
}

/* The line to change is the one that holds the GIL, not the one that waits for it. */
static void find_gil(struct finder *finder)
{
    const struct measures *measures = finder->measures;
    const struct tally *tally = measures->tally;
    if (arrlen(tally->lines) == 0 || !tally->lines[0].line)
        return;
    const struct line_tally *line = &tally->lines[0];
    bool numba = tally->profile->functions[line->function].row.kind == KIND_NUMBA;
    double waited = measures_waited(measures, WAIT_GIL);
    double share = waited / (waited + measures->cpu + measures->ready);
    double longest = tally_seconds(tally, cost_cpu(&tally->threads[0].cost));
    double shortest = fmax(longest, measures->cpu / fmax(tally->profile->capture.cpus, 1));
    add(finder, "gil", (struct place){line->function, line->source, line->line}, share,
        (measures->own_wall - measures->blocked) * (1 - shortest / measures->cpu),
        xasprintf("Threads wait for the GIL for %.0f%% of their time. %s", 100 * share,
                  numba ? "Compile this with nogil=True" : "Use processes, or Numba with nogil"));
}

static void find_waits(struct finder *finder)
{
    static const struct {
        enum clue clue;
        const char *code, *what, *remedy;
    } waits[] = {
        {CLUE_PAGE_IN, "swapping", "Reading pages in", "Use less memory, or read in order"},
        {CLUE_WAIT + WAIT_DISK, "disk", "Waiting for the disk", "Read, write or sync less"},
        {CLUE_WAIT + WAIT_NETWORK, "network", "Waiting for the network or a pipe",
         "Overlap it with work"},
        {CLUE_WAIT + WAIT_SLEEP, "sleep", "Sleeping", "Sleep less"},
        {CLUE_WAIT + WAIT_LOCK, "lock", "Waiting for a lock or a thread", "See what holds it"},
    };
    const struct measures *measures = finder->measures;
    size_t before = arrlenu(finder->findings);
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        struct sighting sighting =
            evidence_strongest(measures->evidence, waits[i].clue, EXTENT_LINE);
        double saved = fmin(sighting.on_one_thread, measures->blocked);
        double share = saved / measures->own_wall;
        /* A lock is often a wait for the thread that has the real one. */
        bool explained =
            waits[i].clue == CLUE_WAIT + WAIT_LOCK && arrlenu(finder->findings) > before;
        if (share >= LEAST_WAIT && saved >= LEAST_BLOCKED_S && !explained)
            add(finder, waits[i].code, sighting.place, share, saved,
                xasprintf("%s takes %.0f%% of the run. %s", waits[i].what, 100 * share,
                          waits[i].remedy));
    }
}

static int compare_gains(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    return (a->speedup < b->speedup) - (a->speedup > b->speedup);
}

struct finding *findings_make(const struct measures *measures, enum bound bound)
{
    struct finder finder = {.measures = measures};
    if (measures->own_wall <= 0)
        return NULL;
    if (cost_cpu(&measures->tally->cost) >= LEAST_EVIDENCE_SAMPLES) {
        for (size_t i = 0; i < COUNT_OF(rules); i++)
            apply_rule(&finder, &rules[i]);
        find_idle_workers(&finder);
    }
    if (bound == BOUND_MEMORY)
        find_memory(&finder);
    if (bound == BOUND_GIL)
        find_gil(&finder);
    find_waits(&finder);
    SORT(finder.findings, compare_gains);
    while (arrlen(finder.findings) > MOST_FINDINGS)
        free(arrpop(finder.findings).message);
    return finder.findings;
}
