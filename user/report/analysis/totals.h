/*
 * What tally.h adds up. The lists are stb_ds arrays with the most CPU time first. Plain numbers
 * count CPU samples.
 */
#pragma once

#include "profile/profile.h"
#include "report/analysis/call_tree.h"
#include "report/analysis/cost.h"

/* Something that is not the user's, on which a line's time was spent. */
struct beneath {
    const char *name;
    uint32_t source, line; /* its hottest line; 0 if unknown */
    struct cost cost;
};

struct line_tally {
    uint32_t function;     /* a merged id */
    uint32_t source, line; /* both 0 for the function's time that has no line */
    struct cost cost;
    uint64_t total; /* with all callees */
    uint64_t approximate;
    struct cost idle; /* those of its waits in which a thread had no work */
    struct beneath *beneath;
    struct call *calls; /* what `beneath` went on to call, outside the kernel */
};

struct function_tally {
    uint32_t function; /* a merged id */
    struct cost cost;
    uint64_t total;    /* with all callees, counting recursion once */
    uint64_t overhead; /* the part of `cost` that is also in the tally's `overheads` */
    uint64_t start_up; /* the part of the rest that is compiling or importing */
    const struct line_tally **lines;
};

/* A thread, process or container. */
struct owner_tally {
    uint32_t id;
    struct cost cost;
    uint64_t idle_worker;
    uint64_t idle_wait_ns;
};

/* Time that no code of the user's pays for, and that is better told as one figure. */
enum overhead {
    OVERHEAD_COMPILE,
    OVERHEAD_IDLE_WORKER,
    OVERHEAD_INTERRUPT,
    OVERHEAD_INTERPRETER,
    OVERHEAD_COUNT,
};

struct tally {
    const struct profile *profile;
    uint64_t wall_ns;
    uint64_t span_ns; /* less than that if the chosen threads are known not to have lasted */
    uint64_t walked_in_kernel, walked_from_copy, lost; /* only a time filter narrows these */
    uint64_t counted_ns, cache_misses;                 /* and these */
    struct cost cost;
    uint64_t categories[CATEGORY_COUNT];
    uint64_t cuts[CUT_32_BIT + 1];
    uint64_t idle_worker, approximate;
    uint64_t idle_wait_ns;
    struct cost overheads[OVERHEAD_COUNT];

    struct line_tally *lines;
    struct function_tally *functions;
    struct owner_tally *threads, *processes, *containers;

    struct kernel_work *kernel_work; /* holds the names in `beneath` that the profile does not */
    bool *parked;                    /* see idle.h */
};

static inline double tally_seconds(const struct tally *tally, uint64_t samples)
{
    return (double)samples / tally->profile->capture.hz;
}

/* Of user + sys time. */
static inline double tally_percent(const struct tally *tally, uint64_t samples)
{
    return samples ? 100.0 * (double)samples / (double)cost_cpu(&tally->cost) : 0;
}

/* The samples whose stack stops short of its thread's root. */
static inline uint64_t tally_incomplete(const struct tally *tally)
{
    return cost_cpu(&tally->cost) - tally->cuts[CUT_NONE];
}

/* Cache misses for each second of CPU time. `counted_ns` must not be 0. */
static inline double tally_miss_rate(const struct tally *tally)
{
    return 1e9 * (double)tally->cache_misses / (double)tally->counted_ns;
}
