/*
 * A profile in the pprof format, for `go tool pprof` and Pyroscope.
 *
 * Its values are samples/count and cpu/nanoseconds, then wait/nanoseconds if waits were measured,
 * then inuse_space/bytes and peak_space/bytes if memory was followed and the query asks for it. A
 * sample's labels are process, pid, thread, tid, container (if it has one), category, and mode:
 * user, sys, interrupt, wait or memory.
 */
#pragma once

#include "report/analysis/query.h"

struct pprof_label {
    const char *key, *value;
};

/* All zero gives everything, with no extra labels. */
struct pprof_options {
    const struct pprof_label *labels; /* for every sample; one replaces ours of the same key */
    size_t label_count;
    bool without_waits;
    bool without_ids;     /* no pid or tid: a store would keep a series for each */
    uint64_t earliest_ns; /* since the Unix epoch: the profile claims to start no earlier */
};

/* The samples that `query` keeps, gzipped, for the caller to free. */
uint8_t *pprof_encode(const struct profile *profile, const struct query *query,
                      const struct pprof_options *options, size_t *size);
