/* The names that Python's `threading` has for a process's threads. */
#pragma once

#include "code/cpython/attributes.h"

/* What is remembered of one process between readings. It starts zeroed. */
struct cpython_threading {
    uint64_t active; /* the module's dictionary of running threads */
    struct cpython_attribute name, native_id;
};

/* Ids are those of the process's own PID namespace. */
struct cpython_thread_asker {
    int process_id;
    bool (*wants)(void *context, int id);

    /* Takes over `name`. Returns whether to go on. */
    bool (*take)(void *context, int id, char *name);
    void *context;
};

/* Offers each thread that is certain of its name, the newest first. */
void cpython_threading_read(const struct cpython_interpreter *interpreter,
                            struct cpython_threading *threading,
                            const struct cpython_thread_asker *asker);
