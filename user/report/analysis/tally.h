/* Charges a profile's time to lines, functions, threads, processes and containers. */
#pragma once

#include "report/analysis/beneath.h"

struct tally *tally_build(const struct profile *profile, const struct query *query);

/* Where one trace's time went, for a format that must add the figures up again. */
struct charge {
    size_t first;           /* the frames from here on count towards totals; may be the depth */
    size_t paying;          /* the place of the frame that pays; the depth for unnamed code */
    bool has_line;          /* that frame's line pays, and not just its function */
    struct beneath beneath; /* without its cost; the name may be NULL */
    const bool *idle;       /* for each of the trace's samples: it is a wait with no work to do */
};

typedef void charge_observer(const struct trace *trace, const struct charge *charge, void *context);

/* As tally_build(). `observe` may be NULL. */
struct tally *tally_build_observed(const struct profile *profile, const struct query *query,
                                   charge_observer *observe, void *context);

void tally_free(struct tally *tally);

/* A function's CPU samples, without those that are told as an overhead. */
static inline uint64_t function_work(const struct function_tally *function)
{
    return cost_cpu(&function->cost) - function->overhead;
}

/* The functions that did any work, the most first, as an stb_ds array for the caller to free. */
const struct function_tally **tally_rank_by_work(const struct tally *tally);
