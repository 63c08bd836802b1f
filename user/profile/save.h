/* Writes a profile that is in memory, such as several recordings read as one, to a single file. */
#pragma once

#include "profile/profile.h"

/* Treats a file that is already at `path` as writer_create() does. */
int profile_save(const struct profile *profile, const char *path, struct error *err);
