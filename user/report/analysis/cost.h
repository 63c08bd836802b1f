/* What a line, function, thread or stack used. */
#pragma once

#include "profile/types.h"

/* As JSON spells them, and as text does. */
extern const char *const wait_cause_names[WAIT_CAUSE_COUNT];
extern const char *const wait_cause_labels[WAIT_CAUSE_COUNT];

struct cost {
    uint64_t user, sys; /* CPU samples */
    uint64_t wait_ns;   /* the sum of `waits` */
    uint64_t waits[WAIT_CAUSE_COUNT];
    uint64_t minor_faults, major_faults;
    uint64_t peak_bytes, kept_bytes; /* held at its process's peak, and at its end */
};

static inline uint64_t cost_cpu(const struct cost *cost)
{
    return cost->user + cost->sys;
}

/* Or nothing at all. */
static inline bool cost_is_only_memory(const struct cost *cost)
{
    return !(cost->user | cost->sys | cost->wait_ns | cost->minor_faults | cost->major_faults);
}

static inline bool cost_is_zero(const struct cost *cost)
{
    return cost_is_only_memory(cost) && !(cost->peak_bytes | cost->kept_bytes);
}

static inline void cost_add(struct cost *sum, const struct cost *part)
{
    sum->user += part->user;
    sum->sys += part->sys;
    sum->wait_ns += part->wait_ns;
    for (size_t i = 0; i < WAIT_CAUSE_COUNT; i++)
        sum->waits[i] += part->waits[i];
    sum->minor_faults += part->minor_faults;
    sum->major_faults += part->major_faults;
    sum->peak_bytes += part->peak_bytes;
    sum->kept_bytes += part->kept_bytes;
}

static inline void cost_add_wait(struct cost *sum, enum wait_cause cause, uint64_t ns)
{
    sum->wait_ns += ns;
    sum->waits[cause] += ns;
}

static inline void cost_add_sample(struct cost *sum, const struct sample_row *sample)
{
    if (sample->kind == SAMPLE_USER)
        sum->user += sample->count;
    else if (sample_is_cpu(sample->kind))
        sum->sys += sample->count;
    else if (sample->kind == SAMPLE_MINOR_FAULT)
        sum->minor_faults += sample->count;
    else if (sample->kind == SAMPLE_MAJOR_FAULT)
        sum->major_faults += sample->count;
    else if (sample_is_wait(sample->kind))
        cost_add_wait(sum, sample_kinds[sample->kind].cause, sample->ns);
    else if (sample->kind == SAMPLE_HELD)
        cost_add(sum, &(struct cost){.peak_bytes = sample->ns, .kept_bytes = sample->count});
}

/* The time spent waiting for anything but a CPU. */
static inline uint64_t cost_blocked_ns(const struct cost *cost)
{
    return cost->wait_ns - cost->waits[WAIT_CPU];
}

static inline enum wait_cause cost_longest_wait(const struct cost *cost)
{
    enum wait_cause longest = WAIT_DISK;
    for (enum wait_cause cause = WAIT_DISK; cause < WAIT_CAUSE_COUNT; cause++)
        if (cost->waits[cause] > cost->waits[longest])
            longest = cause;
    return longest;
}
