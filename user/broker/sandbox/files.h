/* The sandbox's file system: the target's, read-only, with a /dev and a /proc of its own. */
#pragma once

#include <stdint.h>

#include "broker/sandbox/target.h"

/* The mounts that the keeper measures the helper through. */
struct sandbox_mounts {
    int processes, scratch;
};

/* For the keeper, whose PID namespace `processes` will show. */
int sandbox_files_prepare(struct sandbox_mounts *mounts, uint64_t scratch_bytes, struct error *err);

/* Moves this process in, for good. After a failure it is fit only to exit. */
int sandbox_files_enter(const struct sandbox_mounts *mounts, const struct sandbox_target *target,
                        struct error *err);

/* Writes one of the files under /proc that change a process. */
bool sandbox_write_setting(int directory, const char *name, const char *text);
