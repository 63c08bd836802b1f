/* Writes a profile that is in memory, such as several recordings read as one, to a single file. */
#pragma once

#include "profile/profile.h"

/* Keeps a previous recording as `path`.old, and replaces nothing else. */
int profile_save(const struct profile *profile, const char *path, struct error *err);
