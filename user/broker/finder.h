/*
 * Finds the container that a word names. The runtimes' files are opened by the broker, but parsed
 * by a confined child of it. The worker has no say, so it cannot choose what it is served.
 */
#pragma once

#include <limits.h>

#include "host/container_names.h"

struct finding {
    char directory[PATH_MAX];
    enum closeness closeness; /* also if the search fails because several fit */
    bool has_id;              /* in its path, so that its next instance may have another */
};

/* With `only_running`, it looks only at runtimes' containers, and at those that have a process. */
int finder_find(const char *word, bool only_running, struct finding *finding, struct error *err);
