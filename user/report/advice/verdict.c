#include "report/advice/verdict.h"

#include "base/clock.h"
#include "base/containers.h"
#include "report/advice/memory_findings.h"
#include "report/programs/programs.h"

/* Unrelated programs have no bound in common, but a wide target may be mostly one program. */
#define LEAST_PERCENT_FOR_ONE_PROGRAM 80

static bool first_has_most(const struct tally *tally, const struct owner_tally *owners)
{
    return arrlen(owners) > 0 &&
           tally_percent(tally, cost_cpu(&owners[0].cost)) >= LEAST_PERCENT_FOR_ONE_PROGRAM;
}

static bool is_one_program(const struct tally *tally)
{
    if (!tally->profile->capture.wide || first_has_most(tally, tally->containers))
        return true;
    struct programs programs = programs_of(tally);
    bool has_most =
        arrlen(programs.ranked) > 0 &&
        tally_percent(tally, cost_cpu(&programs.ranked[0].cost)) >= LEAST_PERCENT_FOR_ONE_PROGRAM;
    programs_clear(&programs);
    return has_most;
}

static void judge(struct verdict *verdict, const struct tally *tally, const struct query *query)
{
    struct measures measures;
    measures_take(&measures, tally, query);
    if (query->pids || query->threads)
        verdict->cores = measures.cpu / measures.wall;
    enum bound bound = bound_find(&measures);
    if (!query->categories) {
        if (bound != BOUND_UNKNOWN || !tally->profile->capture.wide)
            verdict->message = bound_describe(bound, &measures);
        verdict->bound = bound_name(bound);
        verdict->likely = bound_is_likely(bound, &measures);
    }
    verdict->findings = findings_make(&measures, query, bound);
    measures_clear(&measures);
}

struct verdict *verdict_build(const struct tally *tally, const struct query *query)
{
    struct verdict *verdict = xcalloc(1, sizeof(*verdict));
    if (tally->wall_ns)
        verdict->cores =
            tally_seconds(tally, cost_cpu(&tally->cost)) * NS_PER_S / (double)tally->wall_ns;
    if (tally->wall_ns && is_one_program(tally) && !query->functions && !query->files)
        judge(verdict, tally, query);
    /* Part of a thread's time says nothing of what bounds it. */
    if (query->functions || query->files || query->categories) {
        verdict->message = xstrdup("Filtered.");
        return verdict;
    }
    struct memory_use memory = memory_use_of(tally->profile, query);
    find_memory_holders(tally->profile, &memory, &verdict->findings);
    memory_use_clear(&memory);
    if (tally->profile->capture.wide || !verdict->message) {
        char *judged = verdict->message;
        verdict->message =
            xasprintf("%.2f of %u CPUs busy.%s%s", verdict->cores, tally->profile->capture.cpus,
                      judged ? " " : "", judged ? judged : "");
        free(judged);
    }
    return verdict;
}

void verdict_free(struct verdict *verdict)
{
    if (!verdict)
        return;
    findings_free(verdict->findings);
    free(verdict->message);
    free(verdict);
}
