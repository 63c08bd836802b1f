/* The command line of `jitline agent`. */
#pragma once

#include "agent/client.h"
#include "capture/rotation.h"
#include "cli/session.h"
#include "cli/target.h"
#include "report/export/pprof.h"

struct agent_options {
    struct target target;
    struct session_options session;
    struct rotation rotation;
    struct client_options client; /* its `url` is NULL without --push */
    struct pprof_label *labels;   /* an stb_ds array */
    uint64_t spool_bytes;
};

/* Returns -1 to go on, or an exit status. */
int agent_parse_options(struct agent_options *options, int argc, char **argv);
