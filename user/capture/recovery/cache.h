/*
 * Tables of lines and answers about loops, kept in $XDG_CACHE_HOME/jitline/lines. Each target user
 * and container has a shelf of its own, as replies are untrusted.
 */
#pragma once

#include "capture/recovery/message.h"

/* `shelf` and `key` are file names. */
bool cache_load(const char *shelf, const char *key, struct message *message);

/* Makes room by removing what was used longest ago. A cache that cannot be written is no error. */
void cache_store(const char *shelf, const char *key, const struct message *message);

/* Removes all that is not one of those, as it may hold a target's constants. */
void cache_purge(void);
