#include "report/analysis/weight.h"

#include <string.h>

#include "base/clock.h"

/*
 * Waits for a CPU are left out. They fall wherever a thread happens to be interrupted, so they
 * would only repeat the picture of its CPU time.
 */
const struct weight_facts weights[WEIGHT_COUNT] = {
    [WEIGHT_CPU] = {"cpu", "CPU time", "CPU time", cost_cpu, 0, 1},
    [WEIGHT_WAIT] = {"wait", "the time for which threads were blocked", "waiting", cost_blocked_ns,
                     NS_PER_S, NS_PER_MS / 1000},
};

bool weight_named(const char *name, enum weight *weight)
{
    for (enum weight each = 0; each < WEIGHT_COUNT; each++) {
        if (strcmp(weights[each].name, name) == 0) {
            *weight = each;
            return true;
        }
    }
    return false;
}

struct scale scale_of(enum weight weight, const struct profile *profile, const struct cost *whole)
{
    return (struct scale){weight, weights[weight].amount(whole),
                          weights[weight].per_second ?: profile->capture.hz};
}

const char *weight_lack(enum weight weight, const struct profile *profile, const struct cost *whole)
{
    if (weights[weight].amount(whole))
        return NULL;
    if (weight == WEIGHT_CPU)
        return cost_blocked_ns(whole)
                   ? "There are no CPU samples, only waits. See them with --weight wait."
                   : NULL;
    return profile->capture.measured_waits
               ? "No thread was blocked, so there are no waits to show."
               : "This recording has no waits. Record again with --waits, which needs root.";
}
