#include "report/verdict.h"

#include "base/clock.h"
#include "base/containers.h"

struct verdict *verdict_build(const struct tally *tally, const struct query *query)
{
    struct verdict *verdict = xcalloc(1, sizeof(*verdict));
    if (tally->wall_ns)
        verdict->cores =
            tally_seconds(tally, cost_cpu(&tally->cost)) * NS_PER_S / (double)tally->wall_ns;
    verdict->message = query_has_filter(query) ? xstrdup("Filtered.")
                                               : xasprintf("%.1f CPUs busy.", verdict->cores);
    return verdict;
}

void verdict_free(struct verdict *verdict)
{
    if (!verdict)
        return;
    array_each (finding, verdict->findings)
        free(finding->message);
    arrfree(verdict->findings);
    free(verdict->message);
    free(verdict);
}
