/* Opens a recording's database for reading, trusting nothing in it. */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct database {
    sqlite3 *db;   /* in a read transaction, so a writer changes nothing under it */
    uint64_t size; /* in bytes */
    uint32_t format;
    void *image;
    sqlite3_stmt *finder; /* of tables. It costs more to prepare than a small table does to read */
};

/* As profile_load_file(), with `name` for messages. Close it whether or not this succeeds. */
int database_open(struct database *database, int fd, const char *path, const char *name,
                  struct error *err);
void database_close(struct database *database);

/* Whether the file starts as a recording of any format does, or is the write-ahead log of one. */
bool database_is_recording(int fd);
bool database_is_log(int fd);

/*
 * Appends the names of a table's columns to an stb_ds array, which the caller frees with them. A
 * missing table has none. False if reading it could run code, as a view or a computed column does.
 */
bool database_columns(struct database *database, const char *table, char ***names);

/* Sets the error for a damaged recording, and returns -1. */
int database_damaged(const char *name, const char *cause, struct error *err);
