/* Joins recordings into one profile, on one time axis. What they share is kept once. */
#pragma once

#include "profile/profile.h"

struct merger;

struct merger *merger_new(void);

/*
 * Copies `part`. The first part gives the rate. Returns false, having added nothing,
 * if the whole would be too large to report on.
 */
bool merger_add(struct merger *merger, const struct profile *part);

void merger_add_note(struct merger *merger, const char *code, const char *message);

/* Frees the merger. */
struct profile *merger_finish(struct merger *merger);
