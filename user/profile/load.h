/* Reads one recording, of any format, trusting nothing in it. */
#pragma once

#include "profile/profile.h"

/*
 * Reads the file open at `fd`, up to its last commit. `path` names it in messages, and leads to the
 * log of an unfinished one; it may be NULL.
 */
struct profile *profile_load_file(int fd, const char *path, struct error *err);
