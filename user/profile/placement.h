/*
 * What a new recording may replace, and how the files are moved. Nothing is lost but the oldest:
 *
 *                          PATH        PATH.PID.old    PATH.old
 *   before                 previous                    oldest
 *   placement_install()    new         previous        oldest
 *   placement_settle()     new                         previous
 *
 * After the second step, placement_undo() can still go back. PID is the installing process's, so
 * its parent, which has kept its rights to the directory, can take the last step for it.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/* Makes writers that start together take turns. Returns a descriptor to close, or -1. */
int placement_lock(const char *path);

/* Fails if recording to `path` would move or replace anything but a recording or an empty file. */
int placement_check(const char *path, struct error *err);

/* Renames `draft` to `path`. On failure, all is where it was. */
int placement_install(const char *draft, const char *path, struct error *err);

int placement_settle(const char *path, pid_t installer, struct error *err);
void placement_undo(const char *path, pid_t installer);

/* Makes the empty files of a log, so that SQLite never opens one that another put in its way. */
int placement_create_log(const char *path, struct error *err);

/* Removes an empty log that no writer is using. */
void placement_tidy(const char *path);

/* Waits until the file open at `fd`, and its name, are on the disk. */
int placement_sync(int fd, const char *path, struct error *err);

/* Sets the error, from errno, for a file that cannot be made, and returns -1. */
int placement_cannot_create(const char *path, struct error *err);

/* Whether a jitline is still writing the recording that is open at `fd`. */
bool placement_has_writer(int fd);
