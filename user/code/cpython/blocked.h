/* Walks the Python frames of a thread from user space, which is exact only while it is blocked. */
#pragma once

#include "code/cpython/walk.h"

/* The id of a running pthread, in its own PID namespace; or 0. */
int cpython_pthread_id(const struct cpython_interpreter *interpreter, uint64_t pthread);

struct cpython_thread_state {
    uint64_t address, pthread;
    int own_id;
};

/* Those of every interpreter. Free with arrfree(). */
struct cpython_thread_state *cpython_list_threads(const struct cpython_interpreter *interpreter);

/* One of the two is enough. */
struct cpython_blocked_thread {
    uint64_t sp; /* the highest that is known of its stack, or 0 */
    int own_id;  /* its id in its own PID namespace, or 0. The first thread needs it */
};

/*
 * Fills `words` as the kernel would, with `tag` in their header. Returns how many there are.
 * `states` must have been listed since the thread last ran.
 */
size_t cpython_walk_blocked(const struct cpython_interpreter *interpreter,
                            const struct cpython_thread_state *states,
                            struct cpython_blocked_thread thread, uint64_t tag,
                            uint64_t words[MAX_CPYTHON_WORDS]);

/*
 * The same for a thread that may be running. It gives only the outer frames that two readings agree
 * on, so the innermost may be missing.
 */
size_t cpython_walk_running(const struct cpython_interpreter *interpreter,
                            const struct cpython_thread_state *states,
                            struct cpython_blocked_thread thread, uint64_t tag,
                            uint64_t words[MAX_CPYTHON_WORDS]);
