/* How often functions were called, from the rows of calls. See docs/internals/counting-calls.md. */
#pragma once

#include "report/analysis/totals.h"
#include "report/analysis/traces.h"

struct call_counts;

/* NULL if the query keeps no row of calls. The other functions accept that. */
struct call_counts *call_counts_new(const struct profile *profile, const struct query *query);

void call_counts_add_trace(struct call_counts *counts, const struct trace *trace);

/* Sets the `calls` of `functions`, which is by id and has its totals. Frees `counts`. */
void call_counts_finish(struct call_counts *counts, struct function_tally *functions);

/* From the start of the first interval that a query keeps to the end of the last. */
struct kept_time {
    double start_ns, end_ns;
    uint32_t last_interval;
} kept_time_of(const struct profile *profile, const struct query *query);

/* A row is written when it ends, so it may tell of earlier intervals than its own. */
bool calls_reach_into(const struct profile *profile, const struct calls *calls,
                      struct kept_time kept);
