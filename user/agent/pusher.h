/*
 * The one process that talks to the network. It has no part in sampling, and parses no recording
 * itself: a child that lives for that alone turns each into requests. Each server has a thread that
 * sends them, so one that is down or slow holds up no other.
 */
#pragma once

#include "agent/spool.h"

struct pusher;

/*
 * Checks the settings, but connects to nothing. `destinations` is an stb_ds array, and like `spool`
 * must outlive the pusher. `tell` is called by one thread at a time.
 */
struct pusher *pusher_new(const struct spool *spool, const struct destination *destinations,
                          void (*tell)(const struct error *news), struct error *err);

/*
 * `wake_fd` has a byte when a recording is complete, and ends when the last one is. Returns after
 * that, once no request is left that may be sent at once.
 */
int pusher_run(struct pusher *pusher, int wake_fd, struct error *err);

void pusher_free(struct pusher *pusher);
