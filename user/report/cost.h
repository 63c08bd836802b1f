/* What a line, function, thread or stack used. */
#pragma once

#include "profile/types.h"

struct cost {
    uint64_t user, sys; /* CPU samples */
    uint64_t wait_ns;
    uint64_t minor_faults, major_faults;
};

static inline uint64_t cost_cpu(const struct cost *cost)
{
    return cost->user + cost->sys;
}

static inline bool cost_is_zero(const struct cost *cost)
{
    return !(cost->user | cost->sys | cost->wait_ns | cost->minor_faults | cost->major_faults);
}

static inline void cost_add(struct cost *sum, const struct cost *part)
{
    sum->user += part->user;
    sum->sys += part->sys;
    sum->wait_ns += part->wait_ns;
    sum->minor_faults += part->minor_faults;
    sum->major_faults += part->major_faults;
}

static inline void cost_add_sample(struct cost *sum, const struct sample_row *sample)
{
    if (sample->kind == SAMPLE_USER)
        sum->user += sample->count;
    else if (sample->kind == SAMPLE_SYS || sample->kind == SAMPLE_INTERRUPT)
        sum->sys += sample->count;
    else if (sample->kind == SAMPLE_MINOR_FAULT)
        sum->minor_faults += sample->count;
    else if (sample->kind == SAMPLE_MAJOR_FAULT)
        sum->major_faults += sample->count;
    else
        sum->wait_ns += sample->ns;
}
