#include "profile/database.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/slurp.h"
#include "base/strings.h"
#include "profile/schema.h"

#define MAGIC "SQLite format 3"

/* A write-ahead log is a header, and then frames that each hold a header and a page. */
enum {
    LOG_PAGE_SIZE = 8,
    LOG_HEADER_SIZE = 32,
    LOG_FRAME_HEADER_SIZE = 24,
    SEARCHED_FRAMES = 4096,
};

/* Offsets in SQLite's file header. */
enum {
    HEADER_PAGE_SIZE = 16,
    HEADER_WRITE_FORMAT = 18,
    HEADER_READ_FORMAT = 19,
    HEADER_PAGE_COUNT = 28,
    HEADER_USER_VERSION = 60,
    HEADER_APPLICATION_ID = 68,
    HEADER_SIZE = 100,
    FORMAT_WITHOUT_LOG = 1,
};

enum {
    FILE_LIMIT = 2000 << 20,
    SCHEMA_STEP_LIMIT = 20000, /* of SQLite's machine, which takes about 8 for a table or index */
};

static int not_a_recording(const char *name, const char *cause, struct error *err)
{
    error_set(err, "%s is not a jitline recording%s", name, cause);
    return error_remedy(err, "Name a file that 'jitline run' or 'jitline record' wrote.");
}

int database_damaged(const char *name, const char *cause, struct error *err)
{
    error_set(err, "%s is damaged: %s", name, cause);
    return error_remedy(err, "If it is a copy, copy it again. Otherwise, record again.");
}

static uint32_t header_field(const uint8_t *header, size_t offset)
{
    uint32_t field;
    memcpy(&field, header + offset, sizeof(field));
    return ntohl(field);
}

static uint64_t declared_size(const uint8_t *header)
{
    uint64_t page_size = header_field(header, HEADER_PAGE_SIZE) >> 16;
    return (page_size == 1 ? 65536 : page_size) * header_field(header, HEADER_PAGE_COUNT);
}

static bool is_our_header(const uint8_t *header)
{
    return memcmp(header, MAGIC, sizeof(MAGIC)) == 0 &&
           header_field(header, HEADER_APPLICATION_ID) == SCHEMA_APPLICATION_ID;
}

static bool has_header_at(int fd, off_t offset)
{
    uint8_t header[HEADER_SIZE] = {0};
    return pread(fd, header, sizeof(header), offset) > 0 && is_our_header(header);
}

bool database_is_recording(int fd)
{
    return has_header_at(fd, 0);
}

bool database_is_log(int fd)
{
    uint8_t header[LOG_HEADER_SIZE] = {0};
    if (pread(fd, header, sizeof(header), 0) < 0)
        return false;
    off_t frame_size = LOG_FRAME_HEADER_SIZE + (off_t)header_field(header, LOG_PAGE_SIZE);
    for (off_t frame = 0; frame < SEARCHED_FRAMES; frame++)
        if (has_header_at(fd, LOG_HEADER_SIZE + frame * frame_size + LOG_FRAME_HEADER_SIZE))
            return true;
    return false;
}

static int check_header(struct database *database, int fd, const char *name, struct error *err)
{
    uint8_t header[HEADER_SIZE] = {0};
    ssize_t size = pread(fd, header, sizeof(header), 0);
    if (size < 0)
        return error_set_errno(err, "cannot read %s", name);
    if (!is_our_header(header))
        return not_a_recording(name, size ? "" : ": it is empty", err);
    uint32_t version = database->format = header_field(header, HEADER_USER_VERSION);
    if (version > SCHEMA_VERSION) {
        error_set(err, "%s comes from a newer jitline: its format is %u, and this one reads %d",
                  name, version, SCHEMA_VERSION);
        return error_remedy(err, "Upgrade jitline to read it.");
    }
    return size < HEADER_SIZE ? database_damaged(name, "it is cut short", err) : 0;
}

static int interrupt(void *context)
{
    (void)context;
    return 1;
}

/* Pages that share their children can make a small file's list of tables all but endless. */
static bool read_schema(sqlite3 *db)
{
    sqlite3_progress_handler(db, SCHEMA_STEP_LIMIT, interrupt, NULL);
    int status = sqlite3_exec(db, "PRAGMA cell_size_check = ON; BEGIN; SELECT 1 FROM sqlite_master",
                              NULL, NULL, NULL);
    sqlite3_progress_handler(db, 0, NULL, NULL);
    return status == SQLITE_OK;
}

static bool begin(struct database *database)
{
    sqlite3 *db = database->db;
    sqlite3_db_config(db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_limit(db, SQLITE_LIMIT_LENGTH, SCHEMA_VALUE_LIMIT);
    sqlite3_limit(db, SQLITE_LIMIT_SQL_LENGTH, 1 << 16);
    sqlite3_busy_timeout(db, 1000);
    return read_schema(db);
}

static bool open_with_log(struct database *database, const char *path)
{
    char *log = xasprintf("%s-wal", path), *name = schema_file_name(path);
    struct stat status;
    bool opened = lstat(log, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
                  status.st_size <= FILE_LIMIT &&
                  sqlite3_open_v2(name, &database->db, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX,
                                  NULL) == SQLITE_OK &&
                  begin(database);
    if (opened)
        database->size += (uint64_t)status.st_size;
    else
        database_close(database);
    free(log);
    free(name);
    return opened;
}

static const char *cause_of_failure(sqlite3 *db)
{
    return sqlite3_errcode(db) == SQLITE_INTERRUPT ? "its list of tables is too long, or loops"
                                                   : sqlite3_errmsg(db);
}

/* Reading from a copy in memory needs no path, takes no lock, and leaves no file behind. */
static int open_image(struct database *database, int fd, const char *name, struct error *err)
{
    size_t length;
    uint8_t *image = database->image = slurp_borrowed(fd, database->size, &length);
    if (!image)
        return error_set_errno(err, "cannot read %s", name);
    /* SQLite would take the missing end of the last page for zeros. */
    if (length < database->size || length < declared_size(image))
        return database_damaged(name, "it is cut short", err);
    image[HEADER_WRITE_FORMAT] = image[HEADER_READ_FORMAT] = FORMAT_WITHOUT_LOG;
    sqlite3_int64 size = (sqlite3_int64)database->size;
    if (sqlite3_open_v2(":memory:", &database->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                        NULL) != SQLITE_OK ||
        sqlite3_deserialize(database->db, "main", image, size, size, SQLITE_DESERIALIZE_READONLY) !=
            SQLITE_OK ||
        !begin(database))
        return database_damaged(name, cause_of_failure(database->db), err);
    return 0;
}

int database_open(struct database *database, int fd, const char *path, const char *name,
                  struct error *err)
{
    *database = (struct database){0};
    struct stat status;
    if (fstat(fd, &status) < 0)
        return error_set_errno(err, "cannot read %s", name);
    if (!S_ISREG(status.st_mode))
        return not_a_recording(
            name, S_ISDIR(status.st_mode) ? ": it is a directory" : ": it is not a regular file",
            err);
    if (check_header(database, fd, name, err) < 0)
        return -1;
    if (status.st_size < HEADER_SIZE)
        return database_damaged(name, "it is cut short", err);
    if (status.st_size > FILE_LIMIT) {
        error_set(err, "%s is larger than the limit of %d MB", name, FILE_LIMIT >> 20);
        return error_remedy(err, "Record for less time, or at a lower rate with -F.");
    }
    database->size = (uint64_t)status.st_size;
    return path && open_with_log(database, path) ? 0 : open_image(database, fd, name, err);
}

void database_close(struct database *database)
{
    sqlite3_finalize(database->finder);
    sqlite3_close(database->db);
    free(database->image);
    database->finder = NULL;
    database->db = NULL;
    database->image = NULL;
}

/* Returns SQLITE_ROW if `table` is an ordinary table, and SQLITE_DONE if nothing has its name. */
static int find_table(struct database *database, const char *table)
{
    static const char sql[] = "SELECT min(instr(sql, 'CREATE TABLE ' || ?1 || ' (') IS 1) "
                              "FROM sqlite_master WHERE name = ?1 COLLATE NOCASE";
    if (!database->finder && sqlite3_prepare_v2(database->db, sql, -1, &database->finder, NULL))
        return SQLITE_ERROR;
    sqlite3_stmt *query = database->finder;
    sqlite3_bind_text(query, 1, table, -1, SQLITE_STATIC);
    int status = sqlite3_step(query);
    if (status == SQLITE_ROW && !sqlite3_column_int(query, 0))
        status = sqlite3_column_type(query, 0) == SQLITE_NULL ? SQLITE_DONE : SQLITE_ERROR;
    sqlite3_reset(query);
    return status;
}

bool database_columns(struct database *database, const char *table, char ***names)
{
    enum {
        NAME = 1,
        DEFAULT_VALUE = 4,
        IS_COMPUTED = 6
    }; /* in what table_xinfo gives */
    int status = find_table(database, table);
    if (status != SQLITE_ROW)
        return status == SQLITE_DONE;
    sqlite3_stmt *column = NULL;
    char *sql = xasprintf("PRAGMA table_xinfo(%s)", table);
    bool sound = sqlite3_prepare_v2(database->db, sql, -1, &column, NULL) == SQLITE_OK;
    while (sound && (status = sqlite3_step(column)) == SQLITE_ROW) {
        sound = sqlite3_column_type(column, DEFAULT_VALUE) == SQLITE_NULL &&
                !sqlite3_column_int(column, IS_COMPUTED);
        arrput(*names, xstrdup((const char *)sqlite3_column_text(column, NAME)));
    }
    sqlite3_finalize(column);
    free(sql);
    return sound && status == SQLITE_DONE;
}
