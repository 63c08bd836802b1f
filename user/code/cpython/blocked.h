/* Walks the Python frames of a thread that is not running, from user space. */
#pragma once

#include "code/cpython/walk.h"

struct cpython_blocked_thread {
    uint64_t sp; /* the highest that is known of its stack */
    int own_id;  /* its id in its own PID namespace if it is the first thread, or else 0 */
};

/* Fills `words` as the kernel would, with `tag` in their header. Returns how many there are. */
size_t cpython_walk_blocked(const struct cpython_interpreter *interpreter,
                            struct cpython_blocked_thread thread, uint64_t tag,
                            uint64_t words[MAX_CPYTHON_WORDS]);
