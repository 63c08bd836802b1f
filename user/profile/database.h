/* Opens a recording's database for reading, trusting nothing in it. */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct database {
    sqlite3 *db;   /* in a read transaction, so a writer changes nothing under it */
    uint64_t size; /* in bytes */
    void *image;
};

/* As profile_load_file(), with `name` for messages. Close it whether or not this succeeds. */
int database_open(struct database *database, int fd, const char *path, const char *name,
                  struct error *err);
void database_close(struct database *database);

/* Whether the file starts as a recording of any format does, or is the write-ahead log of one. */
bool database_is_recording(int fd);
bool database_is_log(int fd);

/* Whether `table` is defined just as we define it, and so cannot run code when it is read. */
bool database_has_table(struct database *database, const char *table);

/* Sets the error for a damaged recording, and returns -1. */
int database_damaged(const char *name, const char *cause, struct error *err);
