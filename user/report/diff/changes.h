/*
 * What changed between two recordings.
 * Pairs are indexed by `enum side`, and lists are stb_ds arrays with the greatest change first.
 */
#pragma once

#include "report/analysis/source_text.h"
#include "report/analysis/tally.h"

enum side {
    BEFORE,
    AFTER,
    SIDES
};

enum significance {
    CHANGE_NOISE,
    CHANGE_IN_STEP, /* beyond noise, but the rest of the program moved alike */
    CHANGE_MOVED,   /* beyond noise, but the line's function changed the other way */
    CHANGE_SIGNIFICANT,
};

enum basis {
    BASIS_TOTAL, /* CPU seconds */
    BASIS_RATE,  /* CPU seconds for each second recorded */
    BASIS_COUNT,
};

extern const char *const basis_names[BASIS_COUNT];

/* How a row's samples become figures that can be compared. */
struct footing {
    double samples_a_second[SIDES]; /* of the basis */
    double calls;                   /* before, in the basis; 0 unless it is compared per call */
    double work, work_error;        /* the calls after over those before; 1 if they may be equal */
    double
        inferred[SIDES]; /* the part of unequal calls that was worked out from the same samples */
};

struct change {
    uint64_t samples[SIDES];
    uint64_t start_up[SIDES]; /* the part that is compiling or importing */
    struct footing footing;
    double seconds[SIDES]; /* in the basis */
    double noise_s;        /* a difference up to this may be chance */
    enum significance significance;
};

struct function_change {
    struct change change;                      /* of its self time */
    const struct function_tally *tally[SIDES]; /* NULL where it had no samples */
    enum overhead overhead;                    /* OVERHEAD_COUNT unless it stands for one */
};

struct line_change {
    struct change change;
    const struct function_change *owner; /* until the functions are sorted */
    uint32_t function[SIDES];            /* merged ids; 0 where the function had no samples */
    uint32_t source[SIDES], line[SIDES]; /* 0 where there is no such line */
    bool edited;                         /* matched by its place, as its text changed */
};

struct memory_change {
    struct line_change place; /* without its `change`. It has no lines if it is of a function */
    uint64_t peak[SIDES], kept[SIDES];
    bool is_significant;
};

struct diff_side {
    const char *path;
    const struct profile *profile;
    struct query query;
    /* Filled in by diff_build(). */
    struct tally *tally;
    struct source_texts *texts;
};

struct diff_note {
    const char *code;
    char *message;
};

struct diff {
    struct diff_side sides[SIDES];
    double noise_percent; /* by how much two runs of one program may differ */
    enum basis basis;     /* BASIS_COUNT for the one that suits the recordings */
    struct change total;
    struct function_change
        *per_call; /* with callees, of the functions that have calls on both sides */
    struct function_change *functions;
    struct line_change *lines;
    struct function_change *holders; /* functions that hold memory, and took no time */
    struct memory_change *memory, memory_total;
    struct diff_note *notes;
};

static inline bool diff_has_memory(const struct diff *diff)
{
    return diff->sides[BEFORE].profile->capture.measured_memory &&
           diff->sides[AFTER].profile->capture.measured_memory;
}

/* What the side would have taken with the earlier number of calls. */
static inline double change_at_equal_work(const struct change *change, enum side side)
{
    return change->seconds[side] / (side == AFTER ? change->footing.work : 1);
}

static inline double change_seconds(const struct change *change)
{
    return change_at_equal_work(change, AFTER) - change->seconds[BEFORE];
}

/* Not finite if there was no time before. */
static inline double change_percent(const struct change *change)
{
    return 100 * change_seconds(change) / change->seconds[BEFORE];
}

/* The side that describes a row: the later, if it is there. */
static inline enum side function_side(const struct function_change *function)
{
    return function->tally[AFTER] ? AFTER : BEFORE;
}

static inline enum side line_side(const struct line_change *line)
{
    return line->line[AFTER] || (!line->line[BEFORE] && line->function[AFTER]) ? AFTER : BEFORE;
}

static inline const struct function_row *diff_function(const struct diff *diff, enum side side,
                                                       uint32_t id)
{
    return &diff->sides[side].profile->functions[id].row;
}
