#include "report/advice/findings.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/containers.h"
#include "base/sort.h"
#include "report/advice/compile_findings.h"
#include "report/advice/loop_findings.h"
#include "report/advice/pool_findings.h"
#include "report/numba/causes.h"

/* Of a function's time. Loads that hit the cache often take half; misses dwarf all else. */
#define LEAST_ON_MISSES 0.75
#define LEAST_WAIT 0.25        /* of the run */
#define LEAST_OF_REWRITTEN 0.1 /* of a line's time */
#define SAME_SHARE 0.01

/* The findings that need no more than one clue's share of CPU time. */
static const struct rule {
    const char *code;
    enum clue clue;
    enum extent extent;
    double least;
    const char *what, *remedy;
} rules[] = {
    {"dispatch", CLUE_DISPATCH, EXTENT_LINE, 0.15, "Numba's dispatch outweighs the body, and takes",
     "Move the loop into Numba"},
    {"allocation", CLUE_ALLOCATION, EXTENT_FUNCTION, 0.15, "Allocating and freeing memory takes",
     "Make arrays once, outside the loop, or work on their elements"},
    {"small_arrays", CLUE_NUMPY_SET_UP, EXTENT_FUNCTION, 0.2, "Setting up NumPy's calls takes",
     "Use fewer, larger arrays, or Numba"},
    {"python_loop", CLUE_PYTHON, EXTENT_FUNCTION, 0.3, "Interpreting this function takes",
     "If it is numeric, use Numba or NumPy"},
    {"page_faults", CLUE_PAGE_FAULT, EXTENT_LINE, 0.2, "Page faults take",
     "Reuse memory instead of getting more"},
    {"system_calls", CLUE_SYSTEM_CALL, EXTENT_LINE, 0.25, "System calls take",
     "Make fewer, or move less data"},
};

/* Takes over `what`. The remedy is a sentence without its full stop, and is the cure too. */
static void add(struct finder *finder, struct finding finding, struct gain saved, char *what,
                const char *remedy)
{
    finding.message = xasprintf("%s. %s:", what, remedy);
    finding.cure = xasprintf("%c%s", tolower((unsigned char)*remedy), remedy + 1);
    finder_add(finder, finding, saved);
    free(what);
}

/* A figure that stands beside a line must be that line's, or say whose it is. */
static char *describe(const struct measures *measures, const struct rule *rule, struct place place,
                      double share)
{
    double here = evidence_within(measures->evidence, rule->clue, EXTENT_LINE, place);
    if (rule->clue == CLUE_PYTHON || here / measures->cpu >= share - SAME_SHARE)
        return xasprintf("%s %.0f%% of CPU time", rule->what, 100 * share);
    return xasprintf("%s %.0f%% of CPU time on this line, and %.0f%% in the whole function",
                     rule->what, 100 * here / measures->cpu, 100 * share);
}

/* All the time of the lines that its remedy would rewrite, with what they call. */
static double rewritten_seconds(const struct finder *finder, const struct rule *rule,
                                struct place place)
{
    const struct measures *measures = finder->measures;
    if (rule->clue == CLUE_ALLOCATION)
        return finder_function_seconds(finder, place.function);
    bool is_loop = rule->clue != CLUE_PAGE_FAULT && rule->clue != CLUE_SYSTEM_CALL;
    double seconds = 0;
    array_each (line, measures->tally->lines) {
        struct place here = {line->function, line->source, line->line};
        if (is_loop ? here.function != place.function : !place_equals(here, place))
            continue;
        double whole =
            tally_seconds(measures->tally, line->total - MIN(line->total, line->start_up));
        double part = evidence_within(measures->evidence, rule->clue, EXTENT_LINE, here);
        if (is_loop && rule->clue != CLUE_PYTHON)
            part += evidence_within(measures->evidence, CLUE_PYTHON, EXTENT_LINE, here);
        seconds += part >= LEAST_OF_REWRITTEN * whole ? fmax(whole, part) : part;
    }
    return seconds;
}

/*
 * A remedy removes more than its clue: with a temporary array go its loops, its reference counts
 * and its cache misses. So the gain is of `whole`, all the time of the code that is rewritten.
 */
static struct gain saving_of_all(const struct finder *finder, struct sighting sighting,
                                 double whole)
{
    sighting.on_one_thread *= fmax(1, whole / sighting.seconds);
    sighting.seconds = fmax(sighting.seconds, whole);
    return finder_saving(finder, sighting);
}

/* In a loop, temporaries cost more than the allocator's share of them shows. */
static bool allocates_in_a_loop(const struct hot_loops *loops, uint32_t function)
{
    array_each (loop, loops->all)
        if (hot_loop_is_worth_explaining(loops, loop) &&
            hot_loop_is_held_by(loop, CALLEE_ALLOCATOR) &&
            loop->callees[CALLEE_ALLOCATOR].place.function == function)
            return true;
    return false;
}

static void apply_rule(struct finder *finder, const struct rule *rule)
{
    const struct measures *measures = finder->measures;
    struct sighting sighting = evidence_strongest(measures->evidence, rule->clue, rule->extent);
    uint32_t function = sighting.place.function;
    double share = sighting.seconds / measures->cpu;
    bool is_in_loop =
        rule->clue == CLUE_ALLOCATION && allocates_in_a_loop(measures->loops, function);
    if (share < (is_in_loop ? rule->least / 3 : rule->least))
        return;
    /* A loop of calls is interpreted too, and the more exact finding covers it. */
    if (rule->clue == CLUE_PYTHON && (finder_has(finder, "dispatch", function) ||
                                      finder_has(finder, "slow_dispatch", function) ||
                                      finder_has(finder, "small_arrays", function)))
        return;
    if (rule->clue == CLUE_DISPATCH &&
        sighting.seconds <=
            evidence_within(measures->evidence, CLUE_BODY, EXTENT_LINE, sighting.place))
        return;
    if (rule->clue == CLUE_DISPATCH && finder_has(finder, "slow_dispatch", function))
        return;
    if (rule->clue == CLUE_SYSTEM_CALL && finder_has(finder, "too_fine", function))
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
        if (made.place.function == function &&
            evidence_within(measures->evidence, CLUE_NEW_MEMORY, EXTENT_LINE, sighting.place) <
                made.seconds / 10)
            sighting.place = made.place;
    }
    double whole = rewritten_seconds(finder, rule, sighting.place);
    add(finder, (struct finding){rule->code, sighting.place, .share = share},
        saving_of_all(finder, sighting, whole), describe(measures, rule, sighting.place, share),
        rule->remedy);
}

static bool reads_in_order(const struct hot_loops *loops, struct place place)
{
    array_each (loop, loops->all) {
        if (!hot_loop_is_worth_explaining(loops, loop))
            break;
        hot_loop_each (each, loop)
            if (place_equals((struct place){each->function, each->source, each->line}, place))
                return causes_rule_out_misses(loops, loop, place.line);
    }
    return false;
}

static void find_memory(struct finder *finder)
{
    const struct measures *measures = finder->measures;
    struct place place = measures->memory.place;
    bool is_projects = false;
    array_each (line, measures->tally->lines)
        is_projects |= line->function == place.function && line->is_projects;
    if (!is_projects || finder_has(finder, "strided_access", place.function) ||
        reads_in_order(measures->loops, place))
        return;
    bool may_be_cached = bound_is_likely(BOUND_MEMORY, measures);
    if (may_be_cached && measures->memory.seconds < LEAST_ON_MISSES * measures->around_memory)
        return;
    double share = measures->memory.seconds / measures->cpu;
    add(finder, (struct finding){"memory", place, .share = share},
        saving_of_all(finder, measures->memory, finder_function_seconds(finder, place.function)),
        xasprintf("Loads and stores take %.0f%% of CPU time", 100 * share),
        may_be_cached ? "If the data outgrows the cache, read it in order or keep it smaller"
                      : "Read in order, or keep the data smaller");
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
    add(finder, (struct finding){"gil", {line->function, line->source, line->line}, .share = share},
        (struct gain){
            (measures->own_wall - measures->blocked.total) * (1 - shortest / measures->cpu), 0},
        xasprintf("Threads wait for the GIL for %.0f%% of their time", 100 * share),
        numba ? "Compile this with nogil=True" : "Use processes, or Numba with nogil");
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
        const char *remedy = holds[holder->hold].remedy;
        if (remedy && share >= LEAST_WAIT && holder->seconds >= LEAST_BLOCKED_S)
            add(finder, (struct finding){holds[holder->hold].code, holder->place, .share = share},
                (struct gain){holder->seconds, 0},
                xasprintf("%s takes %.0f%% of the run", holds[holder->hold].what, 100 * share),
                remedy);
    }
}

/* A program that will never end has no speed to gain. */
static void find_deadlock(struct finder *finder)
{
    const struct measures *measures = finder->measures;
    array_each (wait, measures->deadlock.waits) {
        struct finding finding = {
            .code = "deadlock",
            .place = wait->place,
            .share = measures->deadlock.seconds / measures->own_wall,
            .message = xasprintf("Thread %s waits here for a lock that only a blocked thread can "
                                 "release. Take locks in the same order everywhere.",
                                 thread_name(&measures->tally->profile->threads[wait->thread])),
            .cure = xstrdup("take locks in the same order everywhere"),
        };
        finder_add_plain(finder, finding);
    }
}

static int compare_gains(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    return (a->rank < b->rank) - (a->rank > b->rank) ?: descending(b->place.line, a->place.line)
                                                     ?: strcmp(a->code, b->code);
}

static void find_gains(struct finder *finder, enum bound bound)
{
    const struct measures *measures = finder->measures;
    if (cost_cpu(&measures->tally->cost) >= LEAST_EVIDENCE_SAMPLES) {
        double quota = bound == BOUND_QUOTA ? bound_quota(measures) : 0;
        finder->pools = pools_measure(measures->tally->profile, finder->query, quota);
        find_compiling(finder);
        find_loop_causes(finder);
        find_slow_dispatch(finder);
        find_pool_faults(finder);
        for (size_t i = 0; i < COUNT_OF(rules); i++)
            apply_rule(finder, &rules[i]);
    }
    if (bound == BOUND_MEMORY)
        find_memory(finder);
    if (bound == BOUND_GIL)
        find_gil(finder);
    find_waits(finder);
    SORT(finder->findings, compare_gains);
}

struct finding *findings_make(const struct measures *measures, const struct query *query,
                              enum bound bound)
{
    struct finder finder = {.measures = measures, .query = query};
    if (measures->own_wall <= 0)
        return NULL;
    if (measures->deadlock.threads)
        find_deadlock(&finder);
    else
        find_gains(&finder, bound);
    return finder.findings;
}

void findings_free(struct finding *findings)
{
    array_each (finding, findings) {
        free(finding->message);
        free(finding->cure);
    }
    arrfree(findings);
}
