#include "profile/store.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "profile/schema.h"

#define CHOOSE_ANOTHER "Choose another file with -o."

static int cannot_create(const char *path, struct error *err)
{
    error_set_errno(err, "cannot create %s", path);
    return error_remedy(err, "Choose a file in a directory that you can write to, with -o.");
}

int store_error(sqlite3 *db, const char *path, struct error *err)
{
    int code = sqlite3_errcode(db), cause = sqlite3_system_errno(db);
    bool from_system = cause && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN);
    error_set(err, "cannot write %s: %s", path, from_system ? strerror(cause) : sqlite3_errmsg(db));
    return error_remedy(err, "Free some space, or choose a file on another disk with -o.");
}

static int run(sqlite3 *db, const char *sql)
{
    return sqlite3_exec(db, sql, NULL, NULL, NULL);
}

static void remove_beside(const char *path, const char *suffix)
{
    char *name = xasprintf("%s%s", path, suffix);
    unlink(name);
    free(name);
}

static void remove_log(const char *path)
{
    remove_beside(path, "-wal");
    remove_beside(path, "-shm");
}

/* Creating it here means that SQLite never opens a file that someone else put in its way. */
static bool create_beside(const char *path, const char *suffix)
{
    char *name = xasprintf("%s%s", path, suffix);
    unlink(name);
    int fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    free(name);
    return fd >= 0 && close(fd) == 0;
}

/* A killed writer's log goes wherever its recording goes. */
static int move_recording(const char *from, const char *to)
{
    if (rename(from, to) < 0)
        return -1;
    char *from_log = xasprintf("%s-wal", from), *to_log = xasprintf("%s-wal", to);
    remove_log(to);
    rename(from_log, to_log);
    remove_log(from);
    free(from_log);
    free(to_log);
    return 0;
}

/* Makes writers that start together take turns. Anyone can hold this lock, so we wait briefly. */
static int lock_directory(const char *path)
{
    char *copy = xstrdup(path);
    int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    free(copy);
    for (int tries = 0; fd >= 0 && tries < 200; tries++) {
        if (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
            break;
        usleep(10000);
    }
    return fd;
}

static bool is_being_written(const char *path)
{
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool busy = flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
    close(fd);
    return busy;
}

/* 1 if there is a file to keep, 0 if there is none, -1 if what is there must not be replaced. */
static int check_previous(const char *path, struct error *err)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return errno == ENOENT && *path ? 0 : cannot_create(path, err);
    const char *obstacle = S_ISLNK(status.st_mode)    ? "it is a symbolic link"
                           : S_ISDIR(status.st_mode)  ? "it is a directory"
                           : !S_ISREG(status.st_mode) ? "it is not a regular file"
                           : is_being_written(path)   ? "another jitline is writing it"
                                                      : NULL;
    if (!obstacle)
        return 1;
    error_set(err, "cannot record to %s: %s", path, obstacle);
    return error_remedy(err, CHOOSE_ANOTHER);
}

static int open_database(const char *path, sqlite3 **db)
{
    char *name = schema_file_name(path);
    int result = sqlite3_open_v2(name, db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    free(name);
    if (result != SQLITE_OK)
        return result;
    sqlite3_busy_timeout(*db, 200);
    return run(*db, "PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY;"
                    "PRAGMA temp_store = MEMORY; PRAGMA cache_size = -512");
}

static int write_schema(const char *draft, const char *path, struct error *err)
{
    char *sql = xasprintf("BEGIN; PRAGMA application_id = %d; PRAGMA user_version = %d; %s COMMIT",
                          SCHEMA_APPLICATION_ID, SCHEMA_VERSION, schema_sql);
    sqlite3 *db = NULL;
    int result = open_database(draft, &db) || run(db, sql) ? store_error(db, path, err) : 0;
    sqlite3_close(db);
    free(sql);
    return result;
}

static int start_log(struct store *store, const char *path, struct error *err)
{
    /* Where the file system cannot share memory, the log works only with readers locked out. */
    static const char *const locking_modes[] = {"NORMAL", "EXCLUSIVE"};
    remove_beside(path, "-journal");
    for (size_t i = 0; i < 2; i++) {
        if (!create_beside(path, "-wal") || !create_beside(path, "-shm"))
            return cannot_create(path, err);
        /* Writing something makes SQLite open the log now, while we have the right to. */
        char *sql = xasprintf("PRAGMA locking_mode = %s; PRAGMA journal_mode = WAL;"
                              "PRAGMA user_version = %d; BEGIN",
                              locking_modes[i], SCHEMA_VERSION);
        bool started = !open_database(path, &store->db) && !run(store->db, sql);
        free(sql);
        if (started)
            return 0;
        store_error(store->db, path, err);
        sqlite3_close(store->db);
        store->db = NULL;
    }
    return -1;
}

static int keep_as_old(const char *aside, const char *path, struct error *err)
{
    char *old = xasprintf("%s.old", path);
    int result = move_recording(aside, old);
    if (result < 0) {
        error_set_errno(err, "cannot keep the previous recording as %s", old);
        error_remedy(err, "Move that out of the way, or choose another file with -o.");
    }
    free(old);
    return result;
}

/* The previous recording waits under a temporary name until nothing else can fail. */
static int install(struct store *store, const char *draft, const char *path, bool has_previous,
                   struct error *err)
{
    char *aside = xasprintf("%s.old", draft);
    if (has_previous && move_recording(path, aside) < 0) {
        error_set_errno(err, "cannot replace %s", path);
        free(aside);
        return error_remedy(err, CHOOSE_ANOTHER);
    }
    int result = rename(draft, path) < 0 ? cannot_create(path, err) : start_log(store, path, err);
    if (result == 0 && has_previous)
        result = keep_as_old(aside, path, err);
    if (result < 0) {
        sqlite3_close(store->db);
        store->db = NULL;
        unlink(path);
        remove_log(path);
        if (has_previous)
            move_recording(aside, path);
    }
    free(aside);
    return result;
}

static int create(struct store *store, const char *path, bool has_previous, struct error *err)
{
    char *draft = xasprintf("%s.XXXXXX", path);
    store->lock = mkostemp(draft, O_CLOEXEC);
    if (store->lock < 0) {
        cannot_create(path, err);
        free(draft);
        return -1;
    }
    fchmod(store->lock, 0600);
    int result = write_schema(draft, path, err);
    if (result == 0)
        result = install(store, draft, path, has_previous, err);
    if (result == 0) {
        flock(store->lock, LOCK_EX | LOCK_NB);
    } else {
        unlink(draft);
        close(store->lock);
    }
    free(draft);
    return result;
}

int store_create(struct store *store, const char *path, struct error *err)
{
    *store = (struct store){.lock = -1};
    int directory = lock_directory(path);
    int previous = check_previous(path, err);
    int result = previous < 0 ? -1 : create(store, path, previous, err);
    if (directory >= 0)
        close(directory);
    return result;
}

int store_commit(struct store *store)
{
    int result = run(store->db, "COMMIT");
    if (result != SQLITE_OK)
        return result;
    /* This never waits for a reader. What it leaves in the log, the next one copies. */
    result = sqlite3_wal_checkpoint(store->db, NULL);
    return result == SQLITE_OK || result == SQLITE_BUSY ? run(store->db, "BEGIN") : result;
}

void store_close(struct store *store)
{
    run(store->db, "ROLLBACK");
    /* Should a reader or a full disk defeat these, the log stays and the recording is whole. */
    if (run(store->db, "PRAGMA wal_checkpoint(TRUNCATE)") == SQLITE_OK)
        run(store->db, "PRAGMA journal_mode = MEMORY");
    sqlite3_close(store->db);
    /* A forked child may share the descriptor. It closes last because that drops SQLite's locks. */
    flock(store->lock, LOCK_UN);
    close(store->lock);
}

void store_tidy(const char *path)
{
    int directory = lock_directory(path);
    char *log = xasprintf("%s-wal", path);
    struct stat status;
    if (lstat(log, &status) == 0 && status.st_size == 0 && !is_being_written(path))
        remove_log(path);
    free(log);
    if (directory >= 0)
        close(directory);
}
