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
#define SAME_SHARE 0.01

struct finder {
    const struct measures *measures;
    bool is_part;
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

/* What a remedy could save at best. */
struct gain {
    double wall, cpu;
};

/* Takes over `advice`. */
static void add(struct finder *finder, const char *code, struct place place, double share,
                struct gain saved, char *advice)
{
    const struct measures *measures = finder->measures;
    /* What is left of the work still has to fit on the CPUs. */
    double least =
        fmax((measures->cpu - saved.cpu) / measures->cpus, tally_seconds(measures->tally, 1));
    double speedup = measures->own_wall / fmax(measures->own_wall - saved.wall, least);
    const char *of_what = finder->is_part ? ", for this part of the program" : "";
    if (place.function && speedup >= LEAST_SPEEDUP) {
        struct finding finding = {code,           place.function, place.source, place.line,
                                  fmin(share, 1), speedup,        NULL};
        finding.message =
            speedup >= GREAT_SPEEDUP
                ? xasprintf("%s: over %.0f× faster at best%s.", advice, GREAT_SPEEDUP, of_what)
                : xasprintf("%s: %.1f× faster at best%s.", advice, speedup, of_what);
        arrput(finder->findings, finding);
    }
    free(advice);
}

/* Work that many threads share shortens the run by its share; one thread's, by all its length. */
static struct gain saving(const struct measures *measures, struct sighting sighting)
{
    double running = measures->own_wall - measures->blocked.total;
    double wall = fmax(sighting.on_one_thread, running * sighting.seconds / measures->cpu);
    return (struct gain){fmin(running, wall), sighting.seconds};
}

static bool has_loop_finding(const struct finder *finder, uint32_t function)
{
    array_each (finding, finder->findings)
        if (finding->function == function &&
            (strcmp(finding->code, "dispatch") == 0 || strcmp(finding->code, "small_arrays") == 0))
            return true;
    return false;
}

/* A figure that stands beside a line must be that line's, or say whose it is. */
static char *describe(const struct measures *measures, const struct rule *rule, struct place place,
                      double share)
{
    const struct evidence *evidence = measures->evidence;
    double here = evidence_within(evidence, rule->clue, EXTENT_LINE, place);
    const char *remedy = rule->remedy;
    if (rule->clue == CLUE_COMPILE &&
        evidence_within(evidence, CLUE_CACHE_MISS, EXTENT_LINE, place) > 0)
        remedy = "It was not in Numba's cache. If the next run finds it there, that one skips it";
    else if (rule->clue == CLUE_COMPILE &&
             evidence_within(evidence, CLUE_PACKAGE_COMPILE, EXTENT_LINE, place) > here / 2)
        remedy = "A package does that once a process, so reuse the process";
    if (rule->clue == CLUE_PYTHON || here / measures->cpu >= share - SAME_SHARE)
        return xasprintf("%s %.0f%% of CPU time. %s", rule->what, 100 * share, remedy);
    return xasprintf("%s %.0f%% of CPU time on this line, and %.0f%% in the whole %s. %s",
                     rule->what, 100 * here / measures->cpu, 100 * share,
                     rule->extent == EXTENT_PROGRAM ? "program" : "function", remedy);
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
    /* Memory is freed on the line of its last use, which may not be one that allocates. */
    if (rule->clue == CLUE_ALLOCATION) {
        struct sighting made =
            evidence_strongest(measures->evidence, CLUE_NEW_MEMORY, EXTENT_FUNCTION);
        if (made.place.function == sighting.place.function &&
            evidence_within(measures->evidence, CLUE_NEW_MEMORY, EXTENT_LINE, sighting.place) <
                made.seconds / 10)
            sighting.place = made.place;
    }
    /* Either remedy also takes the interpreter out of the loop. */
    if (rule->clue == CLUE_DISPATCH || rule->clue == CLUE_NUMPY_SET_UP) {
        double loop =
            evidence_within(measures->evidence, CLUE_PYTHON, EXTENT_FUNCTION, sighting.place);
        sighting.on_one_thread *= 1 + loop / sighting.seconds;
        sighting.seconds += loop;
    }
    add(finder, rule->code, sighting.place, share, saving(measures, sighting),
        describe(measures, rule, sighting.place, share));
}

static void find_memory(struct finder *finder)
{
    const struct measures *measures = finder->measures;
    bool is_projects = false;
    array_each (line, measures->tally->lines)
        is_projects |= line->function == measures->memory.place.function && line->is_projects;
    if (!is_projects)
        return;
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
        add(finder, "idle_workers", most.place, share, (struct gain){saved, pool.idle},
            xasprintf("The %zu parallel workers are idle for %.0f%% of the loop. Share its work "
                      "out evenly",
                      pool.threads, 100 * share));
}

/* The line to change is the one that holds the GIL, not the one that waits for it. */
static void find_gil(struct finder *finder)
{
    const struct measures *measures = finder->measures;
    const struct tally *tally = measures->tally;
    if (arrlen(tally->lines) == 0 || !tally->lines[0].line || !tally->lines[0].is_projects)
        return;
    const struct line_tally *line = &tally->lines[0];
    bool numba = tally->profile->functions[line->function].row.kind == KIND_NUMBA;
    double waited = evidence_total(measures->evidence, CLUE_GIL);
    double share = waited / (waited + measures->cpu + measures->ready);
    double longest = tally_seconds(tally, cost_cpu(&tally->threads[0].cost));
    double shortest = fmax(longest, measures->cpu / measures->cpus);
    add(finder, "gil", (struct place){line->function, line->source, line->line}, share,
        (struct gain){
            (measures->own_wall - measures->blocked.total) * (1 - shortest / measures->cpu), 0},
        xasprintf("Threads wait for the GIL for %.0f%% of their time. %s", 100 * share,
                  numba ? "Compile this with nogil=True" : "Use processes, or Numba with nogil"));
}

static void find_waits(struct finder *finder)
{
    static const struct {
        const char *code, *what, *remedy;
    } holds[HOLD_COUNT] = {
        [HOLD_PAGE_IN] = {"swapping", "Reading pages in", "Use less memory, or read in order"},
        [HOLD_DISK] = {"disk", "Waiting for the disk", "Read, write or sync less"},
        [HOLD_NETWORK] = {"network", "Waiting for the network or a pipe", "Overlap it with work"},
        [HOLD_SLEEP] = {"sleep", "Sleeping", "Sleep less"},
        [HOLD_LOCK] = {"lock", "Waiting for a lock", "See what holds it"},
    };
    const struct measures *measures = finder->measures;
    array_each (holder, measures->blocked.holders) {
        double share = holder->seconds / measures->own_wall;
        if (share >= LEAST_WAIT && holder->seconds >= LEAST_BLOCKED_S)
            add(finder, holds[holder->hold].code, holder->place, share,
                (struct gain){holder->seconds, 0},
                xasprintf("%s takes %.0f%% of the run. %s", holds[holder->hold].what, 100 * share,
                          holds[holder->hold].remedy));
    }
}

/* A program that will never end has no speed to gain. */
static void find_deadlock(struct finder *finder)
{
    const struct measures *measures = finder->measures;
    double share = fmin(1, measures->deadlock.seconds / measures->own_wall);
    array_each (wait, measures->deadlock.waits) {
        char *message = xasprintf("Thread %s waits here for a lock that only a blocked thread can "
                                  "release. Take locks in the same order everywhere.",
                                  thread_name(&measures->tally->profile->threads[wait->thread]));
        struct finding finding = {
            "deadlock", wait->place.function, wait->place.source, wait->place.line, share, 0,
            message};
        arrput(finder->findings, finding);
    }
}

static int compare_gains(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    return (a->speedup < b->speedup) - (a->speedup > b->speedup);
}

static void find_gains(struct finder *finder, enum bound bound)
{
    const struct measures *measures = finder->measures;
    if (cost_cpu(&measures->tally->cost) >= LEAST_EVIDENCE_SAMPLES) {
        for (size_t i = 0; i < COUNT_OF(rules); i++)
            apply_rule(finder, &rules[i]);
        find_idle_workers(finder);
    }
    if (bound == BOUND_MEMORY)
        find_memory(finder);
    if (bound == BOUND_GIL)
        find_gil(finder);
    find_waits(finder);
    SORT(finder->findings, compare_gains);
}

struct finding *findings_make(const struct measures *measures, enum bound bound, bool is_part)
{
    struct finder finder = {.measures = measures, .is_part = is_part};
    if (measures->own_wall <= 0)
        return NULL;
    if (measures->deadlock.threads)
        find_deadlock(&finder);
    else
        find_gains(&finder, bound);
    while (arrlen(finder.findings) > MOST_FINDINGS)
        free(arrpop(finder.findings).message);
    return finder.findings;
}
