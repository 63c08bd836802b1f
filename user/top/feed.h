/* The profile that `top` shows, read again and again from the directory that its worker fills. */
#pragma once

#include "base/clock.h"
#include "profile/profile.h"

/* The longest window, and what the directory keeps. */
#define FEED_HISTORY_NS (600 * NS_PER_S)

struct feed {
    const char *directory;
    const volatile bool *is_absent; /* whether the target has no process; may be NULL */
    uint64_t window_ns;
    bool paused, ended;      /* either way, `profile` holds all the history and stays as it is */
    struct profile *profile; /* NULL until there is one */
    uint64_t next_read_ns;   /* on the monotonic clock */
};

/* Reads the window, or all the history if the feed has just paused or ended. */
void feed_read(struct feed *feed);

/* Writes all the history as one recording, and gives its length. */
int feed_save(const struct feed *feed, const char *path, uint64_t *length_ns, struct error *err);
