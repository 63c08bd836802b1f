/*
 * The samples that a query keeps, gathered by stack, with their category and the frame that pays.
 * Every view and export starts here, so they all filter and charge alike.
 */
#pragma once

#include "report/analysis/cost.h"
#include "report/analysis/query.h"

struct trace {
    const uint32_t *frames;   /* indexes into the profile's frames, root first */
    const uint8_t *standings; /* an enum standing for each */
    const uint32_t *marks;    /* by frame of the profile: see categories.h */
    size_t depth;             /* at least 1 */

    /* Whose frames can pay: the project's, or packages' too if the stack has none of those. */
    enum standing payers;
    size_t user_depth; /* the frames up to and with the one that pays; 0 if none can */
    /* Likewise up to the project's line that led into a package's Numba code; 0 if none did. */
    size_t leading_depth;

    enum category category;
    enum phase phase;
    bool bare_interpreter; /* CPython with no Python frame */
    bool in_bytecode;
    bool freeing; /* Numba is freeing an array */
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

/*
 * The same, for charging lines. Traces that free an array are marked, and unless the query says not
 * to roll up, their paying frame is that of the line which made the array: see freeing.h.
 */
void traces_visit_charged(const struct profile *profile, const struct query *query,
                          trace_visitor *visit, void *context);

/* Visits only the samples of these holders, which outlive the traces. */
void traces_visit_holders(const struct profile *profile, const struct query *query,
                          const struct holders *holders, trace_visitor *visit, void *context);

static inline uint32_t trace_marks(const struct trace *trace, size_t place)
{
    return trace->marks[trace->frames[place]];
}

/* Whether the frame would pay if it were the innermost. A package's Numba code always would. */
static inline bool trace_can_pay(const struct trace *trace, size_t place)
{
    return trace->standings[place] >= trace->payers ||
           (trace->standings[place] == STANDING_PACKAGE && (trace_marks(trace, place) & HAS_NUMBA));
}

/* The place of the frame that pays; all zeros if none can. */
static inline struct place trace_payer(const struct profile *profile, const struct trace *trace)
{
    return trace->user_depth ? place_of_frame(profile, trace->frames[trace->user_depth - 1])
                             : (struct place){0};
}

/* Whether the frame that pays is the project's. */
static inline bool trace_is_projects(const struct trace *trace)
{
    return trace->user_depth && trace->standings[trace->user_depth - 1] == STANDING_PROJECT;
}

/* The first frame of a package beneath the one that pays, short of any compiling or importing. */
size_t trace_package_start(const struct trace *trace); /* the depth if there is none */

/* Where the kernel's frames start; the depth if there are none. */
static inline size_t trace_kernel_start(const struct profile *profile, const struct trace *trace)
{
    return frames_kernel_start(profile, trace->frames, trace->depth);
}
