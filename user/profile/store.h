/*
 * The file under a writer: how it is started, committed and finished.
 *
 * While it is written it has a write-ahead log, the one kind of journal that SQLite keeps open and
 * that lets others read meanwhile. Every commit is copied into the main file, so the log matters
 * only if the writer is killed during that copy. A finished recording has no log.
 */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>

#include "base/error.h"

struct store {
    sqlite3 *db;
    int lock; /* holds the flock() that tells other writers to keep away */
};

/*
 * Opens an empty recording at `path`, as far as placement_install(). On failure, nothing moves.
 * Each table takes a page even when it is empty, so a dense one has the smallest pages.
 */
int store_create(struct store *store, const char *path, bool is_dense, struct error *err);

/* Commits and begins the next transaction. Returns an SQLite result code. */
int store_commit(struct store *store);

/* Drops what was not committed, and waits until the rest is on the disk. */
int store_close(struct store *store, const char *path, struct error *err);

/* Describes the latest failure of `db`, which is being written at `path`, and returns -1. */
int store_error(sqlite3 *db, const char *path, struct error *err);
