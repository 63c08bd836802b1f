/* What to change, from the evidence. docs/reference/verdict.md gives the thresholds. */
#pragma once

#include "report/advice/bound.h"

struct finding {
    const char *code; /* as JSON spells it */
    uint32_t function, source, line;
    double share; /* from 0 to 1; the message says of what */
    double
        speedup; /* the most that the remedy could gain, by Amdahl's law; 0 if no figure applies */
    char *message; /* whole sentences with the share, the remedy and the gain, but not the place */
};

/*
 * An stb_ds array of at most three, the greatest gain first. The caller frees their messages.
 * `is_part` says that the measures are of some categories only.
 */
struct finding *findings_make(const struct measures *measures, enum bound bound, bool is_part);
