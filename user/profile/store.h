/*
 * The file under a writer: how it takes the place of the previous one, and how it is finished.
 *
 * While it is written it has a write-ahead log, the one kind of journal that SQLite keeps open and
 * that lets others read meanwhile. Every commit is copied into the main file, so the log matters
 * only if the writer is killed during that copy. A finished recording has no log.
 */
#pragma once

#include <sqlite3.h>

#include "base/error.h"

struct store {
    sqlite3 *db;
    int lock; /* holds the flock() that tells other writers to keep away */
};

/* Opens an empty recording at `path`. On failure, the previous one is where it was. */
int store_create(struct store *store, const char *path, struct error *err);

/* Commits and begins the next transaction. Returns an SQLite result code. */
int store_commit(struct store *store);

/* Drops what was not committed. */
void store_close(struct store *store);

/* Removes an empty log that no writer is using. */
void store_tidy(const char *path);

/* Describes the latest failure of `db`, which is being written at `path`, and returns -1. */
int store_error(sqlite3 *db, const char *path, struct error *err);
