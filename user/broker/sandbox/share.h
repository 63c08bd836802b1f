/*
 * Gives the helper about half a CPU however busy the host is. The scheduler knows only weights, so
 * its priority is raised while it gets less, and lowered again to the ordinary one while it gets
 * more. Without CAP_SYS_NICE it keeps the ordinary one.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "broker/sandbox/usage.h"

struct sandbox_share {
    int ordinary, nice;
    uint64_t judged_ns, cpu_ns;
};

/* For the keeper, which must lead the helper's session, as it starts the helper. */
struct sandbox_share sandbox_share_begin(void);

/* Call it many times a second. */
void sandbox_share_keep(struct sandbox_share *share, pid_t helper,
                        const struct sandbox_usage *usage);
