/*
 * The samples that a query keeps, gathered by stack and given their category. Every view and export
 * starts here, so they all filter alike.
 */
#pragma once

#include "report/cost.h"
#include "report/query.h"

struct trace {
    const uint32_t *frames; /* indexes into the profile's frames, root first */
    size_t depth;           /* at least 1 */
    enum category category;
    bool idle_worker;
    bool interrupt;
    struct cost cost;
    const struct sample *const *samples;
    size_t sample_count;
};

/* The trace is valid during the call. Two traces may have equal frames. */
typedef void trace_visitor(const struct trace *trace, void *context);

void traces_visit(const struct profile *profile, const struct query *query, trace_visitor *visit,
                  void *context);

static inline const struct function_row *frame_function(const struct profile *profile,
                                                        uint32_t frame)
{
    return &profile->functions[profile->frames[frame].function].row;
}
