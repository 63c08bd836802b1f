/* Memory, input and output, and CPU throttling, as the kernel accounts for them. */
#pragma once

#include "report/analysis/query.h"

/* -1 for what is unknown. */
struct usage_sum {
    int64_t rss_bytes;      /* of an interval: all processes together, at its end */
    int64_t peak_rss_bytes; /* of the largest process */
    int64_t read_bytes, written_bytes;
    int64_t throttled_ns;
};

/* The arrays are indexed by id. */
struct usage_tally {
    struct usage_sum total;
    struct usage_sum *intervals, *processes, *containers;
    uint32_t most_throttled; /* a container; 0 if none was */
};

/* Only the query's times and its choice of processes count. */
struct usage_tally *usage_tally_build(const struct profile *profile, const struct query *query);
void usage_tally_free(struct usage_tally *usage);
