#include "report/advice/memory_findings.h"

#include <math.h>
#include <sys/param.h>

#include "base/containers.h"
#include "base/size_text.h"
#include "base/strings.h"

#define LEAST_PEAK_BYTES 250e6
#define LEAST_PEAK_SHARE 0.5
#define LEAST_GROWN_BYTES 15e6
#define LEAST_GROWN_SHARE 0.05 /* of the process's peak, unless it has gone on for long */
#define LEAST_GROWING_S 1
#define LONG_S 30

struct maker {
    const struct profile *profile;
    const struct memory_use *use;
    struct finding **findings;
};

/* Workers that run the same code get one finding between them. */
static bool is_told(const struct maker *maker, struct place place)
{
    array_each (finding, *maker->findings)
        if (starts_with(finding->code, "memory_") && place_equals(finding->place, place))
            return true;
    return false;
}

/* Takes over `message`. */
static struct finding finding_at(const struct maker *maker, const char *code, struct place place,
                                 double share, char *message, const char *cure)
{
    const struct profile *profile = maker->profile;
    return (struct finding){
        .code = code,
        .place = place,
        .name = profile->functions[place.function].row.name,
        .path = place.source ? profile->sources[place.source].path : NULL,
        .share = fmin(share, 1),
        .message = message,
        .cure = xstrdup(cure),
    };
}

static double share_of(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

static void find_killer(const struct maker *maker, const struct process_memory *process)
{
    const struct line_memory *most = NULL;
    array_each (line, maker->use->lines)
        if (line->process == process->id && (!most || line->kept_bytes > most->kept_bytes))
            most = line;
    if (!most || !most->is_owned || is_told(maker, most->place))
        return;
    double share = share_of(most->kept_bytes, process->rss_at_end);
    char *message =
        xasprintf("This held %s, %.0f%% of the process's %s, when it was killed for lack "
                  "of memory. Hold less at once, or raise the limit.",
                  size_text((double)most->kept_bytes).text, 100 * share,
                  size_text((double)process->rss_at_end).text);
    arrins(*maker->findings, 0,
           finding_at(maker, "memory_peak", most->place, share, message, "hold less at once"));
}

bool growth_matters(const struct memory_use *use, const struct line_memory *line)
{
    const struct growth *growth = &line->growth;
    double seconds = growth->to_s - growth->from_s;
    double rss = (double)memory_of_process(use, line->process)->rss_at_peak;
    return growth->bytes >= LEAST_GROWN_BYTES && seconds >= LEAST_GROWING_S &&
           (seconds >= LONG_S || growth->bytes >= LEAST_GROWN_SHARE * rss);
}

static void find_growth(const struct maker *maker, const struct line_memory *line)
{
    bool is_numba = maker->profile->functions[line->place.function].row.kind == KIND_NUMBA;
    const struct process_memory *process = memory_of_process(maker->use, line->process);
    double held = fmax((double)line->kept_bytes, (double)line->peak_bytes);
    bool is_sure = line->tenure == TENURE_SURE;
    char *message = xasprintf(
        "The memory that this %s grows by %s a second, and has reached %s. Find what keeps it%s.",
        is_sure ? "allocates" : "first touches", size_text(line->growth.per_s).text,
        size_text(held).text,
        is_numba ? ": Numba frees no array when a function that it calls raises" : "");
    double share = held / fmax((double)process->rss_at_peak, 1);
    size_t place = line == maker->use->growing[0] ? MOST_SHOWN_FINDINGS - 1 : SIZE_MAX;
    place = MIN(place, arrlenu(*maker->findings));
    arrins(*maker->findings, place,
           finding_at(maker, "memory_growth", line->place, share, message,
                      "release what is no longer needed"));
}

static void find_peak(const struct maker *maker, const struct line_memory *line)
{
    uint64_t bytes = line->peak_bytes - line->start_up_bytes;
    if ((double)bytes < LEAST_PEAK_BYTES)
        return;
    uint64_t rss = memory_of_process(maker->use, line->process)->rss_at_peak;
    if (share_of(bytes, rss) < LEAST_PEAK_SHARE)
        return;
    double share = share_of(line->peak_bytes, rss);
    char *message = xasprintf(
        "This holds %s, %.0f%% of the peak of %s. To need less memory, work in "
        "pieces or with a smaller type.",
        size_text((double)line->peak_bytes).text, 100 * share, size_text((double)rss).text);
    arrput(*maker->findings, finding_at(maker, "memory_peak", line->place, share, message,
                                        "work in pieces, or with a smaller type"));
}

void find_memory_holders(const struct profile *profile, const struct memory_use *use,
                         struct finding **findings)
{
    struct maker maker = {profile, use, findings};
    array_each (process, use->processes)
        if (process->was_killed)
            find_killer(&maker, process);
    array_each (line, use->growing)
        if (line_is_to_blame(*line) && growth_matters(use, *line) &&
            !is_told(&maker, (*line)->place))
            find_growth(&maker, *line);
    array_each (line, use->lines)
        if (line_is_to_blame(line) && !is_told(&maker, line->place))
            find_peak(&maker, line);
}
