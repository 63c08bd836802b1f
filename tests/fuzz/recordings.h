/* Makes a sound recording, and does with a damaged one all that `report` and `diff` would. */
#pragma once

#include <sqlite3.h>

#include "fuzz.h"

/* A copy in memory of samples/recording.sql, whose stacks can still be edited. */
sqlite3 *recording_draft(void);

/* Deflates the stacks, runs `last_sql`, and closes `draft`. Free the bytes with sqlite3_free(). */
struct input recording_finish(sqlite3 *draft, const char *last_sql);

/*
 * Returns whether it loads. The bits of `choices` pick options and filters. Unless it is to be
 * `thorough`, they also pick the one view and the one format to write.
 */
bool examine_recording(struct input file, uint32_t choices, bool thorough);
