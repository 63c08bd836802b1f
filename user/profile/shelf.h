/*
 * Keeps a directory under caps on size and age, and clear of the disk's last free space, by
 * deleting its oldest files. It sees only files that are named as the agent names them
 * (profile/series.h): whatever else is there stays. What they share (profile/shared.h) counts too.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct shelf_limits {
    uint64_t bytes;
    uint64_t age_ns; /* since a file was last written */
};

struct shelf_trim {
    uint64_t room;                    /* the cap on size, or less if the disk is short of space */
    uint64_t capacity;                /* of that, less the growing and the shared files */
    uint64_t bytes_found, bytes_left; /* without the growing recording */
    unsigned deleted;
};

/* Spares the recording called `growing`, which may be NULL, and leaves it space to grow. */
struct shelf_trim shelf_trim(const char *directory, struct shelf_limits limits,
                             const char *growing);

/* How large a recording may grow on a shelf with this much room. */
uint64_t shelf_share(uint64_t room);

/* Whether the directory's file system has less free space than a shelf leaves on it. */
bool shelf_disk_is_low(const char *directory);

/* The names that end in `suffix`, oldest first, for shelf_free_names(). An stb_ds array. */
char **shelf_names(const char *directory, const char *suffix);
void shelf_free_names(char **names);
