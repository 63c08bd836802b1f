/*
 * The loop of the one process that talks to the network. It has no part in sampling, and parses no
 * recording itself: a child that lives for that alone turns each into requests.
 */
#pragma once

#include "agent/client.h"
#include "agent/spool.h"

struct pusher {
    const struct spool *spool;
    struct client *client;
    const struct pprof_label *labels;
    int wake_fd; /* a byte when a recording is complete; its end when the last one is */
    void (*tell)(const struct error *news);
};

/* Returns after the end of `wake_fd`, once the spool is empty or one more try has failed. */
void pusher_run(const struct pusher *pusher);
