/* The time for which cgroups had used up their CPU quotas, from one interval to the next. */
#pragma once

#include <stdint.h>

#include "host/cgroups.h"

struct quotas;

/* `hierarchies` must outlive it. */
struct quotas *quotas_new(const struct hierarchy *hierarchies);
void quotas_free(struct quotas *quotas);

/* For how long a quota stopped the processes of a cgroup in an interval. */
struct throttled {
    uint64_t own_ns;
    uint64_t above_ns; /* the longest of those above it, such as its pod's */
};

/* Starts to watch a cgroup and those above it, if they are not yet watched. */
void quotas_watch(struct quotas *quotas, const char *path);

/* Ends the interval. What was neither watched nor read during it is forgotten. */
void quotas_turn(struct quotas *quotas);

/* Of the interval that has just ended. */
struct throttled quotas_read(struct quotas *quotas, const char *path);
