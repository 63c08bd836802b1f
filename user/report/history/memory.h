/* Each process's memory by line: at its peak, at its end, and whether it grows. */
#pragma once

#include "report/analysis/query.h"
#include "report/history/growth.h"

/* One line of one process, or a function that has no lines. */
struct line_memory {
    uint32_t process;
    struct place place;
    bool is_owned; /* by code that can be changed, as against a runtime or nobody */
    uint64_t peak_bytes, kept_bytes;
    uint64_t start_up_bytes; /* the part of the first that is from importing or compiling */
    enum tenure tenure;      /* of most of its memory */
    struct growth growth;
};

struct process_memory {
    uint32_t id;
    uint64_t peak_bytes, kept_bytes; /* of the chosen stacks */
    uint64_t rss_at_peak, rss_at_end;
    uint64_t peak_ns; /* from the capture's start */
    uint64_t shared_bytes;
    bool was_killed;
};

/* All are stb_ds arrays, with the highest peak first. */
struct memory_use {
    struct line_memory *lines;
    struct process_memory *processes;
    const struct line_memory **growing;
};

struct memory_use memory_use_of(const struct profile *profile, const struct query *query);
void memory_use_clear(struct memory_use *use);

/* Whether its memory is its own doing. Code with no lines that touches a heap may be a collector.
 */
static inline bool line_is_to_blame(const struct line_memory *line)
{
    return line->is_owned &&
           (line->tenure == TENURE_SURE || (line->tenure == TENURE_IN_HEAP && line->place.line));
}

/* Bytes a second, over all processes; 0 if it does not grow steadily, or that is in doubt. */
double memory_growth_at(const struct memory_use *use, struct place place);

/* NULL if it has none. */
const struct process_memory *memory_of_process(const struct memory_use *use, uint32_t id);
