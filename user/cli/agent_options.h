/* The command line of `jitline agent`. */
#pragma once

#include "agent/protocol.h"
#include "capture/rotation.h"
#include "cli/session.h"
#include "cli/target.h"

struct agent_options {
    struct target target;
    struct session_options session;
    struct rotation rotation;
    struct destination *destinations; /* an stb_ds array; NULL if nothing is pushed */
    uint64_t spool_bytes;
};

/* Returns -1 to go on, or an exit status. */
int agent_parse_options(struct agent_options *options, int argc, char **argv);
