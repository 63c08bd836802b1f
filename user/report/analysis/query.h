/* Which samples of a profile a report is about, and how they are charged. */
#pragma once

#include "report/holders/holders.h"
#include "report/reading/categories.h"

/*
 * All zero selects everything. The lists are stb_ds arrays: a sample must match one entry of each
 * list that has any.
 */
struct query {
    int32_t *pids;
    const char **threads;    /* a thread id, or a glob on its name */
    const char **containers; /* a glob on the name or cgroup, or the start of an id */
    const char **functions;  /* globs */
    const char **files;      /* globs */
    unsigned categories;     /* a bit for each to keep */
    bool has_since, has_until;
    int64_t since_ns, until_ns; /* from the capture's start */
    const char **mine;          /* globs of code that counts as the project's */
    /* Keep only what this line pays for, and charge it within the packages that it calls. */
    const struct place *inside;
    bool with_memory; /* traces include the holders of memory */
    bool no_roll_up;
    bool no_skid_correction;
    bool interpreter_frames; /* keep the interpreter's C frames beside the Python ones */
};

bool query_has_filter(const struct query *query);

/* Whether it chooses samples by what is on their stacks. */
bool query_needs_stacks(const struct query *query);

/* An interval is kept whole if its middle is in the range. */
bool query_keeps_interval(const struct query *query, const struct interval_row *interval);

/* The same for each, by id. The caller frees it. */
bool *query_intervals(const struct query *query, const struct profile *profile);

/* All the holders of memory in the query's time, whatever its other filters. */
struct holders query_holders(const struct query *query, const struct profile *profile);

bool query_keeps_thread(const struct query *query, const struct profile *profile, uint32_t thread);

/* These match the whole name or path, or what follows any of its dots or slashes. */
bool query_matches_function(const struct query *query, const struct function_row *function);
bool query_matches_file(const struct query *query, const char *path);

/* With lists of its own, whose strings it shares. */
struct query query_copy(const struct query *query);

/* Frees the lists. */
void query_clear(struct query *query);
