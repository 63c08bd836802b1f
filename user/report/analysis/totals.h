/*
 * What tally.h adds up. The lists are stb_ds arrays with the most CPU time first. Plain numbers
 * count CPU samples.
 */
#pragma once

#include "report/analysis/call_tree.h"
#include "report/analysis/wait_roles.h"

#define BENEATH_FREEING "freeing"

/* Something that is not the project's, on which a line's time was spent. */
struct beneath {
    const char *name;
    uint32_t source, line; /* its hottest line; 0 if unknown */
    uint32_t kernel;       /* of a lead: the package's Numba function that it led to most */
    struct cost cost;
};

/* The time that CPython spent on one Python line, in any unit. */
struct interpreting {
    double all, in_bytecode;
};

/* A loop spends a good part of its time on its own bytecode. One long call spends none there. */
static inline bool is_a_loop(struct interpreting time)
{
    return time.in_bytecode * 10 >= time.all;
}

static inline bool is_in_built_ins(struct interpreting time)
{
    return time.in_bytecode * 50 < time.all;
}

struct line_tally {
    uint32_t function;     /* a merged id */
    uint32_t source, line; /* both 0 for the function's time that has no line */
    bool is_projects;      /* it paid as the project's */
    struct cost cost;
    uint64_t total; /* with all callees */
    uint64_t approximate;
    struct cost idle; /* those of its waits in which a thread had no work */
    struct beneath *beneath;
    struct call *calls; /* what `beneath` went on to call */
    /* Its calls that led into a package's Numba code, whose own lines pay for `led`. */
    struct beneath *leads;
    uint64_t led;
    uint64_t in_packages; /* the part of `cost` beneath a package's call, apart from start-up */
    uint64_t start_up, importing; /* parts of `cost`; the first holds the second */
    struct interpreting interpreting;
};

/* The figures are zero where calls were not counted. */
struct call_tally {
    double count, error; /* the second is a standard error, as a fraction of the first */
    double inferred;     /* the part of the count that was worked out from samples */
    double per_s;        /* from its first call to its last */
    double each_s;       /* CPU time with callees */
    bool are_tiny;       /* which is why they were not */
    uint32_t pacer;      /* the nearest counted function beneath which its own time lies, or 0 */
};

struct function_tally {
    uint32_t function; /* a merged id */
    struct cost cost;
    uint64_t total;    /* with all callees, counting recursion once */
    uint64_t overhead; /* the part of `cost` that is also in the tally's `overheads` */
    uint64_t start_up; /* the part of the rest that is done only once: see enum phase */
    uint64_t led;      /* of its lines, beside `cost` */
    uint32_t caller;   /* of one with no name: the named function above most of its time, or 0 */
    struct call_tally calls;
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
    OVERHEAD_LOADING,
    OVERHEAD_STARTING,
    OVERHEAD_IMPORTING,
    OVERHEAD_EXITING,
    OVERHEAD_IDLE_WORKER,
    OVERHEAD_INTERRUPT,
    OVERHEAD_INTERPRETER,
    OVERHEAD_COUNT,
};

static inline bool overhead_is_start_up(enum overhead overhead)
{
    return overhead <= OVERHEAD_EXITING;
}

enum {
    MOST_WAIT_CALLERS = 6
};

/* Where threads were blocked, and on what. */
struct wait_place {
    uint32_t function, source, line;
    uint32_t callers[MOST_WAIT_CALLERS]; /* of native code, innermost first; then zeros */
    enum wait_cause cause;
    enum wait_role role;
    bool stopped, for_events;
    uint64_t ns;
    uint32_t threads;    /* how many */
    uint32_t thread;     /* the one that waited longest */
    uint64_t longest_ns; /* and for how long */
};

struct tally {
    const struct profile *profile;
    uint64_t wall_ns;
    uint64_t span_ns; /* less than that if the chosen threads are known not to have lasted */
    uint64_t walked_in_kernel, walked_from_copy, lost; /* only a time filter narrows these */
    uint64_t counted_ns, cache_misses;                 /* and these */
    struct cost cost;
    uint64_t categories[CATEGORY_COUNT];
    uint64_t phases[PHASE_COUNT];
    uint64_t working[CATEGORY_COUNT]; /* the categories, in PHASE_WORK alone */
    uint64_t cuts[CUT_32_BIT + 1];
    uint64_t idle_worker, approximate;
    uint64_t unnamed; /* charged to functions of a binary that has no symbols for them */
    uint64_t idle_wait_ns;
    struct cost overheads[OVERHEAD_COUNT];
    uint64_t start_up_on_lines[OVERHEAD_COUNT]; /* the lines' `start_up`, by its kind */

    struct line_tally *lines;
    struct function_tally *functions;
    struct owner_tally *threads, *processes, *containers;
    struct wait_place *waits; /* the longest first, but those for other threads last */

    /* These hold the names in `beneath` that the profile does not. */
    struct kernel_work *kernel_work;
    char **names;

    struct source_texts *texts;
    struct wait_roles *wait_roles;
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
