/*
 * What an agent's recordings share. Each keeps its own names, its lines and the text of those that
 * were sampled. Machine code and the rest of each function's text, which every minute would repeat,
 * go into a recording without samples:
 *
 *   DIR/20250131T030000.000Z.jitline          capture.shared_at_ns names the file below,
 *   DIR/20250131T030100.000Z.jitline          and source.shared and location.shared_code its rows
 *   DIR/shared/20250131T030000.000Z.jitline   serves those from its own time to the next one's
 */
#pragma once

#include <sys/stat.h>

#include "profile/profile.h"

#define SHARED_FOLDER "shared"

struct shared_files;

/* Opens those of the directory at `fd`, and parses none. It may have none, and `fd` may be -1. */
struct shared_files *shared_files_open(int fd, const char *path);
void shared_files_close(struct shared_files *files);

bool shared_files_include(const struct shared_files *files, const struct stat *file);

/* Gives `profile` a copy of what it shares. False if `shared` is NULL or is not its shared file. */
bool shared_complete(struct profile *profile, const struct profile *shared);

/* The same from the file `name`, or else it gets a note that says what it lacks. */
void shared_files_complete(struct shared_files *files, const char *name, struct profile *profile);
