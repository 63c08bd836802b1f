/*
 * The samples that a query keeps, gathered by stack and given their category. Every view and export
 * starts here, so they all filter alike.
 */
#pragma once

#include "report/analysis/cost.h"
#include "report/analysis/query.h"

struct trace {
    const uint32_t *frames; /* indexes into the profile's frames, root first */
    size_t depth;           /* at least 1 */
    size_t user_depth; /* the frames up to and with the one that pays; 0 if none is the user's */
    enum category category;
    bool importing;
    bool bare_interpreter; /* CPython with no Python frame, as when it starts or ends */
    bool idle_worker;
    bool interrupt;
    struct cost cost;
    const struct sample *const *samples;
    size_t sample_count;
};

/*
 * The trace is valid during the call. Two traces may have equal frames. Where a stack has Python
 * frames, the interpreter's own C frames are left out unless the query asks for them.
 */
typedef void trace_visitor(const struct trace *trace, void *context);

void traces_visit(const struct profile *profile, const struct query *query, trace_visitor *visit,
                  void *context);

static inline const struct function_row *frame_function(const struct profile *profile,
                                                        uint32_t frame)
{
    return &profile->functions[profile->frames[frame].function].row;
}

/* Where the kernel's frames start; the depth if there are none. */
static inline size_t trace_kernel_start(const struct profile *profile, const struct trace *trace)
{
    size_t start = trace->depth;
    while (start > 0 && frame_function(profile, trace->frames[start - 1])->kind == KIND_KERNEL)
        start--;
    return start;
}
