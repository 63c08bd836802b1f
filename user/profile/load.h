/* Reads one recording, of any format, trusting nothing in it. */
#pragma once

#include "profile/profile.h"

/*
 * Reads the file open at `fd`, up to its last commit. `path` names it in messages, and leads to the
 * log of an unfinished one; it may be NULL.
 */
struct profile *profile_load_file(int fd, const char *path, struct error *err);

enum load_extent {
    LOAD_ALL,
    LOAD_OUTLINE, /* who ran when, far faster: every sample has the empty stack, and no code or
                   * usage is read
                   */
};

/* The same for a file that an agent may be writing, which takes several tries. */
struct profile *profile_load_live(int fd, const char *path, enum load_extent extent,
                                  struct error *err);
