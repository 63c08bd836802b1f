/*
 * Keeps a directory under caps on size and age, by deleting its oldest files. It sees only files
 * that are named as the agent names them (profile/series.h): whatever else is there stays.
 */
#pragma once

#include <stdint.h>

struct shelf_limits {
    uint64_t bytes;
    uint64_t age_ns; /* since a file was last written */
};

struct shelf_trim {
    uint64_t bytes_left; /* without the spared recording */
    unsigned deleted;
};

/* Spares, and does not count, the recording called `spared`, which may be NULL. */
struct shelf_trim shelf_trim(const char *directory, struct shelf_limits limits, const char *spared);

/* The names that end in `suffix`, oldest first, for shelf_free_names(). An stb_ds array. */
char **shelf_names(const char *directory, const char *suffix);
void shelf_free_names(char **names);
