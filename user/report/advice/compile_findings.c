#include "report/advice/compile_findings.h"

#include <ctype.h>
#include <math.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/sort.h"
#include "report/numba/compilations.h"

#define LEAST_COMPILING 0.25 /* of CPU time */
#define LEAST_WASTED 0.1
#define LEAST_REPEATS 3
#define LEAST_SIGNATURES 6
#define SAME_SHARE 0.01

enum waste {
    WASTE_CLOSURES,
    WASTE_SIGNATURES,
    WASTE_WORKERS,
    WASTE_MISSES,
    WASTE_COUNT,
};

/* One kind of waste in all functions, and the function that has the most. */
struct claim {
    double seconds, most;
    const struct compiled *first, *second; /* two of its rows, which may be the same */
    size_t count, functions;
};

static double seconds_of(const struct compiled *compiled)
{
    return (double)compiled->row.ns / NS_PER_S;
}

static const char *short_name(const struct compiled *compiled)
{
    const char *dot = strrchr(compiled->row.name, '.');
    return dot ? dot + 1 : compiled->row.name;
}

static int compare_definitions(const void *left, const void *right)
{
    const struct compiled *a = left, *b = right;
    return strcmp(a->row.name, b->row.name) ?: strcmp(a->row.path, b->row.path)
                                            ?: descending(a->row.line, b->row.line);
}

static int compare_definitions_and_times(const void *left, const void *right)
{
    const struct compiled *a = left, *b = right;
    return compare_definitions(a, b) ?: descending(a->row.ns, b->row.ns);
}

/* `rows` are those of one function that were not found in the cache. */
static void judge_function(struct claim *claims, const struct compiled *rows, size_t count)
{
    double seconds = 0, seconds_missing = 0;
    size_t repeats = 0, processes = 0;
    const struct compiled *missing = NULL; /* the longest of those that can never hit */
    for (size_t i = 0; i < count; i++) {
        seconds += seconds_of(&rows[i]);
        repeats = MAX(repeats, rows[i].count / MAX(1, arrlenu(rows[i].processes)));
        processes = MAX(processes, arrlenu(rows[i].processes));
        if (rows[i].row.cache == CACHE_MISS && hitch_is_lasting(rows[i].row.hitch)) {
            missing = missing ?: &rows[i];
            seconds_missing += seconds_of(&rows[i]);
        }
    }
    bool is_ours = rows->is_projects, is_called = rows->row.is_callee;
    enum waste waste = is_ours && repeats >= LEAST_REPEATS                  ? WASTE_CLOSURES
                       : is_ours && !is_called && count >= LEAST_SIGNATURES ? WASTE_SIGNATURES
                       : is_ours && missing                                 ? WASTE_MISSES
                       : processes > 1                                      ? WASTE_WORKERS
                                                                            : WASTE_COUNT;
    if (waste == WASTE_COUNT)
        return;
    struct claim *claim = &claims[waste];
    seconds = waste == WASTE_MISSES ? seconds_missing : seconds;
    claim->seconds += seconds;
    claim->functions++;
    /* The cure is at the function that Python calls. */
    double weight = is_called ? seconds / 1000 : seconds;
    if (!claim->first || weight > claim->most) {
        claim->most = weight;
        claim->first = waste == WASTE_MISSES ? missing : rows;
        claim->second = &rows[count - 1];
        claim->count = waste == WASTE_CLOSURES  ? repeats
                       : waste == WASTE_WORKERS ? processes
                                                : count;
    }
}

static bool differ_only_in_numbers(const char *a, const char *b)
{
    while (*a && *b) {
        bool are_numbers = isdigit((unsigned char)*a) && isdigit((unsigned char)*b);
        if (!are_numbers && *a++ != *b++)
            return false;
        a += are_numbers ? strspn(a, "0123456789") : 0;
        b += are_numbers ? strspn(b, "0123456789") : 0;
    }
    return !*a && !*b;
}

struct advice {
    const char *code;
    char *what;
    const char *cure;
};

static struct advice advise_on_signatures(const struct claim *claim)
{
    const char *one = claim->first->row.signature, *other = claim->second->row.signature;
    const char *name = short_name(claim->first);
    if (strstr(one, "Tuple") && differ_only_in_numbers(one, other))
        return (struct advice){"recompiling",
                               xasprintf("%s was compiled for %zu signatures, which differ in a "
                                         "tuple's length",
                                         name, claim->count),
                               "pass an array in place of the tuple"};
    return (struct advice){
        "recompiling",
        xasprintf("%s was compiled for %zu signatures, such as (%.80s) and (%.80s)", name,
                  claim->count, one, other),
        "convert the arguments to one type before the call"};
}

static struct advice advise(const struct claim *claim, enum waste waste)
{
    const struct compilation_row *row = &claim->first->row;
    const char *name = short_name(claim->first);
    if (waste == WASTE_SIGNATURES)
        return advise_on_signatures(claim);
    if (waste == WASTE_MISSES)
        return (struct advice){
            "cache_miss",
            xasprintf("The cache of %s can never hit, as %s", name, hitch_reason(row->hitch)),
            hitch_cure(row->hitch)};
    if (waste == WASTE_CLOSURES)
        return (struct advice){
            "recompiling",
            xasprintf("%s was compiled %zu times for the same types, as %s made anew each time",
                      name, claim->count,
                      row->hitch == HITCH_FUNCTION_ARGUMENT ? "a function that it is passed is"
                                                            : "it is"),
            "define it once, and pass what varies as an argument"};
    bool can_cache =
        claim->first->is_projects && row->cache == CACHE_OFF && row->hitch == HITCH_NONE;
    return (struct advice){
        "recompiling", xasprintf("%s was compiled in each of %zu processes", name, claim->count),
        can_cache ? "set cache=True, or call it once before the workers are forked"
        : row->cache == CACHE_MISS && !hitch_is_lasting(row->hitch)
            ? "call it once before the workers start, which fills its cache"
            : "call it once before the workers are forked"};
}

/* So that a page can link to it. */
static struct place place_of_definition(const struct profile *profile,
                                        const struct compilation_row *row)
{
    array_each (function, profile->functions)
        if (function->row.first_line == row->line && strcmp(function->row.name, row->name) == 0 &&
            strcmp(profile->sources[function->row.source].path, row->path) == 0)
            return (struct place){function->merged, function->row.source, row->line};
    return (struct place){.line = row->line};
}

/* Returns the seconds that the finding accounts for. */
static double add_claim(struct finder *finder, const struct claim *claim, enum waste waste,
                        struct sighting compiling)
{
    const struct measures *measures = finder->measures;
    double share = fmin(claim->seconds, compiling.seconds) / measures->cpu;
    if (share < LEAST_WASTED)
        return 0;
    struct advice advice = advise(claim, waste);
    char *others = claim->functions > 1
                       ? xasprintf("With %zu more such function%s, that", claim->functions - 1,
                                   claim->functions > 2 ? "s" : "")
                       : xstrdup("That");
    struct finding finding = {
        .code = advice.code,
        .place = compiling.place,
        .share = share,
        .message = xasprintf("%s. %s takes %.0f%% of CPU time. %c%s:", advice.what, others,
                             100 * share, toupper((unsigned char)*advice.cure), advice.cure + 1),
        .cure = xstrdup(advice.cure),
    };
    if (claim->first->is_projects) {
        finding.place = place_of_definition(measures->tally->profile, &claim->first->row);
        finding.name = claim->first->row.name;
        finding.path = claim->first->row.path;
    }
    free(advice.what);
    free(others);
    /* Its callees, and Numba's own setting up, may go with it. */
    return finder_add(finder, finding, finder_saving(finder, compiling)) ? claim->seconds : 0;
}

static double find_waste(struct finder *finder, const struct compiled *all,
                         struct sighting compiling)
{
    struct compiled *rows = NULL;
    array_each (each, all)
        if (each->row.cache != CACHE_HIT)
            arrput(rows, *each);
    SORT(rows, compare_definitions_and_times);
    struct claim claims[WASTE_COUNT] = {0};
    for (size_t start = 0, end = 0; start < arrlenu(rows); start = end) {
        while (end < arrlenu(rows) && compare_definitions(&rows[start], &rows[end]) == 0)
            end++;
        judge_function(claims, rows + start, end - start);
    }
    double named = 0;
    for (enum waste waste = 0; waste < WASTE_COUNT; waste++)
        named += claims[waste].first ? add_claim(finder, &claims[waste], waste, compiling) : 0;
    arrfree(rows);
    return named;
}

/* What can be done about the compiling of a function that Python called. */
enum prospect {
    PROSPECT_CACHED_NOW,
    PROSPECT_PACKAGE,
    PROSPECT_UNCACHABLE,
    PROSPECT_CACHABLE,
    PROSPECT_COUNT,
};

static enum prospect prospect_of(const struct compiled *compiled)
{
    bool is_lasting = hitch_is_lasting(compiled->row.hitch);
    return compiled->row.cache == CACHE_MISS && !is_lasting ? PROSPECT_CACHED_NOW
           : !compiled->is_projects                         ? PROSPECT_PACKAGE
           : is_lasting                                     ? PROSPECT_UNCACHABLE
                                                            : PROSPECT_CACHABLE;
}

/* Goes by what holds for most of the time. The caller frees both texts. NULL if no row tells. */
static char *remedy_by_rows(const struct compiled *all, char **cure)
{
    struct claim claims[PROSPECT_COUNT] = {0}, *most = claims;
    array_each (each, all) {
        if (each->row.is_callee || each->row.cache == CACHE_HIT)
            continue;
        struct claim *claim = &claims[prospect_of(each)];
        claim->seconds += seconds_of(each);
        claim->first = claim->first ?: each;
        claim->functions += compare_definitions(each, claim->first) != 0;
        most = !most->first || claim->seconds > most->seconds ? claim : most;
    }
    if (!most->first)
        return NULL;
    const char *name = short_name(most->first), *reason = hitch_reason(most->first->row.hitch);
    switch (prospect_of(most->first)) {
    case PROSPECT_CACHED_NOW:
        return xasprintf(
            "%s was not in Numba's cache%s%s. If the next run finds it there, that one "
            "skips it",
            name, reason ? ": " : "", reason ?: "");
    case PROSPECT_PACKAGE:
        return xstrdup("A package does that once a process, so reuse the process");
    case PROSPECT_UNCACHABLE:
        *cure = xstrdup(hitch_cure(most->first->row.hitch));
        return xasprintf("Numba cannot cache %s, as %s. Reuse the process, or %s", name, reason,
                         *cure);
    default:
        *cure = xstrdup("cache=True");
        return xasprintf(
            "With cache=True on %s%s, later runs skip it%s", name,
            most->functions ? " and the others in --view compiles" : "",
            most->first->row.hitch == HITCH_UNKNOWN ? ", unless Numba warns that it cannot" : "");
    }
}

/* All that is known of a process that no row tells of. */
static char *remedy_by_samples(const struct evidence *evidence, struct place place, char **cure)
{
    double here = evidence_within(evidence, CLUE_COMPILE, EXTENT_LINE, place);
    if (evidence_within(evidence, CLUE_CACHE_MISS, EXTENT_LINE, place) > 0)
        return xstrdup(
            "It was not in Numba's cache. If the next run finds it there, that one skips it");
    if (evidence_within(evidence, CLUE_PACKAGE_COMPILE, EXTENT_LINE, place) > here / 2)
        return xstrdup("A package does that once a process, so reuse the process");
    *cure = xstrdup("cache=True");
    return xstrdup("With cache=True, later runs skip it");
}

static void add_compiling(struct finder *finder, const struct compiled *all,
                          struct sighting compiling)
{
    const struct measures *measures = finder->measures;
    double share = compiling.seconds / measures->cpu;
    double here = evidence_within(measures->evidence, CLUE_COMPILE, EXTENT_LINE, compiling.place) /
                  measures->cpu;
    struct finding finding = {.code = "compile", .place = compiling.place, .share = share};
    char *remedy = remedy_by_rows(all, &finding.cure)
                       ?: remedy_by_samples(measures->evidence, compiling.place, &finding.cure);
    finding.message =
        here >= share - SAME_SHARE
            ? xasprintf("Compiling takes %.0f%% of CPU time. %s:", 100 * share, remedy)
            : xasprintf("Compiling takes %.0f%% of CPU time on this line, and %.0f%% in the whole "
                        "program. %s:",
                        100 * here, 100 * share, remedy);
    finder_add(finder, finding, finder_saving(finder, compiling));
    free(remedy);
}

void find_compiling(struct finder *finder)
{
    const struct measures *measures = finder->measures;
    struct sighting compiling =
        evidence_strongest(measures->evidence, CLUE_COMPILE, EXTENT_PROGRAM);
    if (compiling.seconds < LEAST_WASTED * measures->cpu)
        return;
    struct compiled *all = compilations_add_up(measures->tally->profile, finder->query);
    double named = find_waste(finder, all, compiling);
    if (compiling.seconds >= LEAST_COMPILING * measures->cpu && named < compiling.seconds / 2)
        add_compiling(finder, all, compiling);
    compilations_free(all);
}
