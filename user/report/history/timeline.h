/*
 * CPU time over time, by container or program. It takes one recording at a time and keeps none, so
 * its memory does not grow with their stacks. Times are nanoseconds since the Unix epoch.
 */
#pragma once

#include "profile/series.h"
#include "report/analysis/query.h"

/* The time of one group in one grain. */
struct timeline_cell {
    int64_t start_ns;
    uint32_t group; /* 0 stands for the wall time that was recorded */
    double seconds;
};

/* The arrays are stb_ds arrays. */
struct timeline {
    int64_t origin_ns, grain_ns; /* cells start a whole number of grains after the origin */
    struct timeline_cell *cells; /* oldest first */
    struct span *recorded;       /* likewise, with gaps between them */
    char **groups;               /* their names; NULL at 0 */
    bool by_container;           /* what is in none goes by its program, as all does otherwise */
    uint64_t samples, lost;
    struct timeline_draft *draft;
};

/*
 * An interval belongs where its middle is, as for --since. The grain is a second, or a minute if
 * there are hours of them. This one counts grains from `origin_ns`, at or before the profile's
 * start.
 */
struct timeline *timeline_of(const struct profile *profile, const struct query *query,
                             int64_t origin_ns);

/* Counts grains from the epoch. `*frame` is what series_visit() returns, for the caller to free. */
struct timeline *timeline_read(struct series *directory, struct span range,
                               const struct query *query, struct profile **frame,
                               struct error *err);

void timeline_free(struct timeline *timeline);

/* Consecutive cells. */
struct timeline_slice {
    struct span span;
    const struct timeline_cell *first, *end;
    double wall_s, cpu_s;
};

/* The slice of the cells in `span`. */
struct timeline_slice timeline_slice(const struct timeline *timeline, struct span span);

/* How many CPUs were busy while it was recorded. */
double slice_cpus(const struct timeline_slice *slice);

/* The same by group, for the caller to free. */
double *slice_cpus_by_group(const struct timeline *timeline, const struct timeline_slice *slice);
