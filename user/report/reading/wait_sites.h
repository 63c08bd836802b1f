/* What a blocked thread waits for, as far as the names on its stack say. */
#pragma once

#include "report/reading/frames.h"

enum awaited {
    AWAITED_PLAIN,    /* what its system call says, and no more is known */
    AWAITED_UNKNOWN,  /* there is no stack, or it may be waiting for a person to type */
    AWAITED_REQUESTS, /* an event loop */
    AWAITED_CONNECTIONS,
    AWAITED_JOBS,      /* a pool's or a runtime's own thread, between two jobs */
    AWAITED_EVENTS,    /* several descriptors at once, for a purpose that we do not know */
    AWAITED_COLLEAGUE, /* the end or the result of another thread or process */
    AWAITED_QUEUE,
    AWAITED_CONDITION,        /* Python's, or an event or semaphore made of one */
    AWAITED_NATIVE_CONDITION, /* which is also what native queues are made of */
    AWAITED_MUTEX,
    AWAITED_SHARED_LOCK, /* one that other processes can hold */
};

struct wait_sites *wait_sites_new(const struct profile *profile);
void wait_sites_free(struct wait_sites *sites);

/* `frames` are root first. */
enum awaited awaited_on(struct wait_sites *sites, const uint32_t *frames, size_t depth);
