/*
 * Writes each finished recording of an agent again, densely and without what it can share with the
 * others: see profile/shared.h. A recording that cannot be slimmed stays as it was, and whole.
 */
#pragma once

#include <stdint.h>

struct slimming;

struct slimming *slimming_new(const char *directory);

/* Accepts NULL. */
void slimming_free(struct slimming *slimming);

/* A new shared file is started each day, when the latest was deleted, and once it has grown past
 * `largest` bytes. */
void slimming_apply(struct slimming *slimming, const char *path, uint64_t largest);
