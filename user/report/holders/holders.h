/* Replays a recording's footprints, to find what each stack held over a stretch of time. */
#pragma once

#include "profile/profile.h"

/* At the end of a step. Those of the first step include all that was held before it. */
struct held_change {
    uint32_t step; /* among its process's */
    double bytes, allocated_bytes;
};

/* One stack of one thread. */
struct holder {
    /* Of kind SAMPLE_HELD: `count` is the bytes that it kept, and `ns` those at the peak. */
    struct sample sample;
    const struct held_process *process;
    struct held_change *changes;
    enum tenure tenure;
};

struct held_process {
    uint32_t id;
    const struct footprint **steps; /* at least one */
    const struct footprint *peak;
    bool keeps; /* what it held in its last step counts as kept */
};

/* Both are stb_ds arrays. */
struct holders {
    struct holder *all;
    struct held_process *processes;
};

/* `intervals` says, by id, which count. */
struct holders holders_find(const struct profile *profile, const bool *intervals);
void holders_clear(struct holders *holders);

/* For a sample of kind SAMPLE_HELD. */
static inline const struct holder *holder_of(const struct sample *sample)
{
    return (const struct holder *)sample;
}

/* From the capture's start. */
static inline uint64_t footprint_time_ns(const struct profile *profile,
                                         const struct footprint *footprint, uint64_t ns)
{
    return profile->intervals[footprint->interval].start_ns + ns;
}

/*
 * Drops the footprints of intervals that do not count. What those held goes into their process's
 * first that does, so that nothing is lost.
 */
void footprints_cut(struct profile *profile, const bool *intervals);
