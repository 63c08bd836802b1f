/* For the parts of profile/ that fill a profile. */
#pragma once

#include "profile/profile.h"

/* Holds only the placeholders at id 0. */
struct profile *profile_new(void);

/* Sets each function's `merged`, once all of them are there. */
void profile_merge_functions(struct profile *profile);

/* As profile_load(), for one file. */
struct profile *profile_load_file(int fd, const char *path, struct error *err);
