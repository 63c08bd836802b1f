/* The paths of the cgroups that samples give by id, for processes that have ended. */
#pragma once

#include "broker/client.h"
#include "host/cgroups.h"

struct cgroup_paths;

/* The arguments must outlive it. */
struct cgroup_paths *cgroup_paths_new(struct broker *broker, const struct hierarchy *hierarchies);
void cgroup_paths_free(struct cgroup_paths *paths);

/* Valid until the next call. "/" if its hierarchy is not mounted, and NULL if it is not known. */
const char *cgroup_paths_get(struct cgroup_paths *paths, struct cgroup_key key);
