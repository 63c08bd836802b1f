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
    CHANGE_SIGNIFICANT,
};

struct change {
    uint64_t samples[SIDES];
    uint64_t start_up[SIDES]; /* the part that is compiling or importing */
    double seconds[SIDES];
    double noise_s; /* a difference up to this may be chance */
    enum significance significance;
};

struct function_change {
    struct change change;                      /* of its self time */
    const struct function_tally *tally[SIDES]; /* NULL where it had no samples */
    enum overhead overhead;                    /* OVERHEAD_COUNT unless it stands for one */
};

struct line_change {
    struct change change;
    uint32_t function[SIDES];            /* merged ids; 0 where the function had no samples */
    uint32_t source[SIDES], line[SIDES]; /* 0 where there is no such line */
    bool edited;                         /* matched by its place, as its text changed a little */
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
    struct change total;
    struct function_change *functions;
    struct line_change *lines;
    struct diff_note *notes;
};

static inline double change_seconds(const struct change *change)
{
    return change->seconds[AFTER] - change->seconds[BEFORE];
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
    return line->line[AFTER] ? AFTER : BEFORE;
}

static inline const struct function_row *diff_function(const struct diff *diff, enum side side,
                                                       uint32_t id)
{
    return &diff->sides[side].profile->functions[id].row;
}
