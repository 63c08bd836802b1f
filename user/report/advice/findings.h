/* What to change, from the evidence. docs/reference/verdict.md gives the thresholds. */
#pragma once

#include "report/advice/bound.h"
#include "report/advice/finding.h"

/* How many a summary or a page lists. */
enum {
    MOST_SHOWN_FINDINGS = 3
};

/* An stb_ds array, the greatest gain first. `query` is the one that the measures are of. */
struct finding *findings_make(const struct measures *measures, const struct query *query,
                              enum bound bound);
void findings_free(struct finding *findings);
