/* What the helper uses, and what the host can spare. */
#pragma once

#include "broker/sandbox/files.h"

struct sandbox_usage {
    uint64_t memory_bytes; /* resident or swapped, with scratch files but no other file's pages */
    uint64_t cpu_ns;
    unsigned processes;
    bool wants_cpu; /* one of them is running, or ready to */
};

/* Of every process in the sandbox, living or reaped, but the keeper. */
struct sandbox_usage sandbox_usage(const struct sandbox_mounts *mounts);

/* The least that is left on the host, and under the limit of any cgroup that we are in. */
uint64_t sandbox_spare_memory(void);
