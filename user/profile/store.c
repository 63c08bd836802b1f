#include "profile/store.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "profile/placement.h"
#include "profile/schema.h"

enum {
    PAGE_BYTES = 1024,
    DENSE_PAGE_BYTES = 512,
};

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

static int write_schema(const char *draft, const char *path, int page_bytes, struct error *err)
{
    char *sql = xasprintf("PRAGMA page_size = %d; BEGIN; PRAGMA application_id = %d; "
                          "PRAGMA user_version = %d; %s COMMIT",
                          page_bytes, SCHEMA_APPLICATION_ID, SCHEMA_VERSION, schema_sql);
    sqlite3 *db = NULL;
    int result = open_database(draft, &db) || run(db, sql) ? store_error(db, path, err) : 0;
    sqlite3_close(db);
    free(sql);
    return result;
}

/* Each commit writes the first page, by which database_is_log() knows our logs from others'. */
static int begin(sqlite3 *db)
{
    char *sql = xasprintf("BEGIN; PRAGMA user_version = %d", SCHEMA_VERSION);
    int result = run(db, sql);
    free(sql);
    return result;
}

static int start_log(struct store *store, const char *path, struct error *err)
{
    /* Where the file system cannot share memory, the log works only with readers locked out. */
    static const char *const locking_modes[] = {"NORMAL", "EXCLUSIVE"};
    for (size_t i = 0; i < 2; i++) {
        if (placement_create_log(path, err) < 0)
            return -1;
        /* Writing something makes SQLite open the log now, while we have the right to. */
        char *sql =
            xasprintf("PRAGMA locking_mode = %s; PRAGMA journal_mode = WAL", locking_modes[i]);
        bool started = !open_database(path, &store->db) && !run(store->db, sql) &&
                       !begin(store->db) && !store_commit(store);
        free(sql);
        if (started)
            return 0;
        store_error(store->db, path, err);
        sqlite3_close(store->db);
        store->db = NULL;
    }
    return -1;
}

static int create(struct store *store, const char *path, bool is_dense, struct error *err)
{
    char *draft = xasprintf("%s.XXXXXX", path);
    store->lock = mkostemp(draft, O_CLOEXEC);
    if (store->lock < 0) {
        placement_cannot_create(path, err);
        free(draft);
        return -1;
    }
    fchmod(store->lock, 0600);
    int result = write_schema(draft, path, is_dense ? DENSE_PAGE_BYTES : PAGE_BYTES, err);
    if (result == 0)
        result = placement_install(draft, path, err);
    if (result < 0)
        unlink(draft);
    else if ((result = start_log(store, path, err)) < 0)
        placement_undo(path, getpid());
    if (result == 0)
        flock(store->lock, LOCK_EX | LOCK_NB);
    else
        close(store->lock);
    free(draft);
    return result;
}

int store_create(struct store *store, const char *path, bool is_dense, struct error *err)
{
    *store = (struct store){.lock = -1};
    int directory = placement_lock(path);
    int result = placement_check(path, err) < 0 ? -1 : create(store, path, is_dense, err);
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
    return result == SQLITE_OK || result == SQLITE_BUSY ? begin(store->db) : result;
}

int store_close(struct store *store, const char *path, struct error *err)
{
    run(store->db, "ROLLBACK");
    /* Should a reader or a full disk defeat these, the log stays and the recording is whole. */
    if (run(store->db, "PRAGMA synchronous = FULL; PRAGMA wal_checkpoint(TRUNCATE)") == SQLITE_OK)
        run(store->db, "PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY");
    sqlite3_close(store->db);
    int result = placement_sync(store->lock, path, err);
    /* A forked child may share the descriptor. It closes last because that drops SQLite's locks. */
    flock(store->lock, LOCK_UN);
    close(store->lock);
    return result;
}
