/* Turns a privileged child of the keeper into the confined interpreter. */
#pragma once

#include "broker/sandbox/files.h"
#include "broker/sandbox/protocol.h"

/* The one descriptor beyond the standard streams that stays open up to the exec. */
#define SANDBOX_FAILURE_FD 3

struct sandbox_helper {
    struct sandbox_plan *plan;
    size_t plan_size; /* with its words, which a NUL follows */
    struct sandbox_target target;
    struct sandbox_mounts mounts;
};

/* Returns only if a guard cannot be put up or the interpreter cannot be run. */
int sandbox_helper_execute(const struct sandbox_helper *helper, struct error *err);
