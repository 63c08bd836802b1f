/* The broker's side of cgroups: which one the kernel filters by, and who is in it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct cgroup_scope;

struct cgroup_scope *cgroup_scope_new(const char *directory, struct error *err);
void cgroup_scope_free(struct cgroup_scope *scope);

/* Whether the process is in that cgroup, or in one below it. */
bool cgroup_scope_holds(const struct cgroup_scope *scope, int pid);

/* The kernel's id for the cgroup, and the index of its v1 controller or else -1. */
int cgroup_scope_identify(const char *directory, uint64_t *id, int32_t *controller,
                          struct error *err);

/* Whether the path of one of the process's cgroups holds `id`, as its container's would. */
bool cgroup_mentions(int pid, const char *id);
