/* The times that --since, --until and --last take. */
#pragma once

#include <time.h>

#include "profile/series.h"
#include "report/analysis/query.h"

struct moment {
    enum {
        MOMENT_NONE,
        MOMENT_OFFSET,
        MOMENT_TIME_OF_DAY,
        MOMENT_ABSOLUTE,
        MOMENT_LAST /* only as `since`: so long before `until`, or before the recording's end */
    } kind;
    int64_t ns; /* since the capture's start, local midnight, or the Unix epoch */
};

/* Accepts a duration, HH:MM, HH:MM:SS, or RFC 3339 (local time if it has no zone). */
bool moment_parse(const char *text, struct moment *moment);

/* Whether a range plainly ends before it starts. Times of day may be on different days. */
static inline bool moments_are_reversed(struct moment since, struct moment until)
{
    return since.kind == until.kind && since.kind != MOMENT_TIME_OF_DAY && since.ns > until.ns;
}

/* Sets the query's range. A time of day is its latest occurrence in the recording, or by `now`. */
void moment_set_range(struct query *query, struct span recorded, struct moment since,
                      struct moment until, time_t now);

/* The range within the series, on the clock. Also sets which ends of the query's range there are.
 */
int moment_find_range(struct series *series, struct query *query, struct moment since,
                      struct moment until, struct span *range, struct error *err);

/* Counts the query's range from the start of `profile`. */
void moment_align(struct query *query, struct span range, const struct profile *profile);

/* Loads the recordings that the range touches, and sets the query's range as above. */
struct profile *moment_load(struct series *series, struct query *query, struct moment since,
                            struct moment until, struct error *err);
