#include "report/advice/finder.h"

#include <math.h>
#include <sys/param.h>

#include "base/containers.h"

#define GREAT_SPEEDUP 20.0 /* beyond this, the figure is mostly sampling error */

struct gain finder_saving(const struct finder *finder, struct sighting sighting)
{
    const struct measures *measures = finder->measures;
    double running = measures->own_wall - measures->blocked.total;
    double wall = fmax(sighting.on_one_thread, running * sighting.seconds / measures->cpu);
    return (struct gain){fmin(running, wall), sighting.seconds};
}

double finder_speedup(const struct finder *finder, struct gain saved)
{
    const struct measures *measures = finder->measures;
    /* What is left of the work still has to fit on the CPUs. Spinning is no work. */
    double left =
        measures->cpu - saved.cpu - tally_seconds(measures->tally, measures->tally->idle_worker);
    double least = fmax(left / measures->cpus, tally_seconds(measures->tally, 1));
    return measures->own_wall / fmax(measures->own_wall - saved.wall, least);
}

void finder_add_plain(struct finder *finder, struct finding finding)
{
    const struct profile *profile = finder->measures->tally->profile;
    finding.name = finding.name ?: profile->functions[finding.place.function].row.name;
    if (!finding.path && finding.place.source)
        finding.path = profile->sources[finding.place.source].path;
    finding.share = fmin(finding.share, 1);
    arrput(finder->findings, finding);
}

bool finder_add(struct finder *finder, struct finding finding, struct gain saved)
{
    const char *of_what = finder->query->categories ? ", for this part of the program" : "";
    char *lead = finding.message;
    finding.rank = finding.speedup = finder_speedup(finder, saved);
    bool is_worth_it = (finding.place.function || finding.name) && finding.speedup >= LEAST_SPEEDUP;
    if (is_worth_it) {
        finding.message =
            finding.speedup >= GREAT_SPEEDUP
                ? xasprintf("%s over %.0f× faster at best%s.", lead, GREAT_SPEEDUP, of_what)
                : xasprintf("%s %.1f× faster at best%s.", lead, finding.speedup, of_what);
        finder_add_plain(finder, finding);
    } else {
        free(finding.cure);
    }
    free(lead);
    return is_worth_it;
}

bool finder_has(const struct finder *finder, const char *code, uint32_t function)
{
    array_each (finding, finder->findings)
        if ((!function || finding->place.function == function) && strcmp(finding->code, code) == 0)
            return true;
    return false;
}

double finder_function_seconds(const struct finder *finder, uint32_t function)
{
    const struct tally *tally = finder->measures->tally;
    array_each (each, tally->functions)
        if (each->function == function)
            return tally_seconds(tally, MIN(each->total - MIN(each->total, each->start_up),
                                            tally->phases[PHASE_WORK]));
    return 0;
}
