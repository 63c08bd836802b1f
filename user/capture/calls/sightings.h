/*
 * Where each thread was at each of its latest samples. A batch adds a second's samples up, but
 * calls are timed from single ones, and their counting should not wait for that second to end.
 */
#pragma once

#include "process/process.h"

struct sighted_site {
    struct site site;
    uint64_t bias; /* the module's address less the live one */
};

struct sighted_stack {
    uint32_t process; /* its serial */
    int pid, tid;
    bool is_whole;
    size_t first_site, site_count; /* only those in machine code that can be counted, root first */
};

struct sighting {
    uint64_t time_ns;
    uint64_t switches; /* the thread's context switches so far; 0 if unknown */
    size_t stack;
};

/* The members are growing arrays. Each thread's sightings are in order of time. */
struct sightings {
    struct sighting *all;
    struct sighted_stack *stacks;
    struct sighted_site *sites;
};

/* Adds a stack, which comes without its last two fields, and returns its index. */
size_t sightings_add_stack(struct sightings *sightings, struct sighted_stack stack,
                           const struct process *process, const struct site *sites, size_t count);

void sightings_clear(struct sightings *sightings);
