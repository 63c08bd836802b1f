#include "profile/tables.h"

#include <string.h>
#include <sys/param.h>

#include "base/containers.h"
#include "profile/deflate.h"

#define DEFLATED "_zlib"
#define ALTERED "it is missing or was altered"
#define LARGEST_BUDGET (1LL << 31)

struct packed_rows {
    char *table;
    void *block; /* inflated only if its table is read */
    size_t size;
};

/* One table as it is being read. */
struct table_reading {
    struct tables *tables;
    const struct table_shape *shape;
    size_t width;
    bool deflated[SCHEMA_COLUMN_LIMIT];
    row_taker *take;
    void *context;
};

void tables_require(struct tables *tables, bool condition, const char *fault)
{
    if (!condition && !tables->fault)
        tables->fault = fault;
}

static void spend(struct tables *tables, size_t amount)
{
    tables->budget -= (int64_t)amount;
    tables_require(tables, tables->budget >= 0, "it holds more than its size allows");
}

static bool is_optional(const char *name)
{
    return name[0] == '?';
}

static const char *bare(const char *name)
{
    return name + is_optional(name);
}

static void hand_over(const struct table_reading *reading, const struct field *fields)
{
    for (size_t i = 0; i < reading->width; i++)
        spend(reading->tables, 1 + fields[i].size);
    if (!reading->tables->fault)
        reading->take(fields, reading->context);
}

static bool is_listed(char **names, const char *name)
{
    array_each (each, names)
        if (strcmp(*each, name) == 0)
            return true;
    return false;
}

/* For sqlite3_free(). `present` are the columns that the file's table has. */
static char *make_query(struct table_reading *reading, char **present)
{
    sqlite3_str *sql = sqlite3_str_new(NULL);
    for (size_t i = 0; i < reading->width; i++) {
        const char *wanted = reading->shape->columns[i];
        char *deflated = xasprintf("%s" DEFLATED, bare(wanted));
        reading->deflated[i] = is_listed(present, deflated);
        const char *name = reading->deflated[i] ? deflated : bare(wanted);
        bool is_there = is_listed(present, name);
        tables_require(reading->tables, is_there || is_optional(wanted), ALTERED);
        sqlite3_str_appendf(sql, "%s %s", i ? "," : "SELECT", is_there ? name : "NULL");
        free(deflated);
    }
    sqlite3_str_appendf(sql, " FROM %s NOT INDEXED", bare(reading->shape->name));
    return sqlite3_str_finish(sql);
}

static struct field plain_field(sqlite3_stmt *row, int column)
{
    int type = sqlite3_column_type(row, column);
    if (type != SQLITE_TEXT && type != SQLITE_BLOB)
        return (struct field){.number = sqlite3_column_int64(row, column),
                              .is_null = type == SQLITE_NULL};
    const void *bytes = sqlite3_column_blob(row, column);
    return (struct field){.type = FIELD_BLOB,
                          .bytes = bytes ? bytes : "",
                          .size = bytes ? (size_t)sqlite3_column_bytes(row, column) : 0};
}

static void read_plain_row(const struct table_reading *reading, sqlite3_stmt *row)
{
    struct field fields[SCHEMA_COLUMN_LIMIT] = {0};
    void *inflated[SCHEMA_COLUMN_LIMIT];
    size_t inflated_count = 0;
    for (size_t i = 0; i < reading->width; i++) {
        struct field *field = &fields[i];
        *field = plain_field(row, (int)i);
        if (!reading->deflated[i] || !field->bytes)
            continue;
        spend(reading->tables, field->size);
        field->bytes = inflated[inflated_count++] =
            inflate_value(field->bytes, field->size, &field->size);
        tables_require(reading->tables, field->bytes, "a value does not inflate");
    }
    hand_over(reading, fields);
    while (inflated_count)
        free(inflated[--inflated_count]);
}

static void read_plain(struct table_reading *reading)
{
    struct tables *tables = reading->tables;
    char **present = NULL;
    bool sound = database_columns(tables->database, bare(reading->shape->name), &present);
    tables_require(tables, sound && (present || is_optional(reading->shape->name)), ALTERED);
    if (!present)
        return;
    char *sql = make_query(reading, present);
    sqlite3_stmt *row = NULL;
    int status = tables->fault ? SQLITE_ABORT
                               : sqlite3_prepare_v2(tables->database->db, sql, -1, &row, NULL);
    while (row && !tables->fault && (status = sqlite3_step(row)) == SQLITE_ROW)
        read_plain_row(reading, row);
    tables_require(tables, status == SQLITE_DONE, sqlite3_errstr(status));
    sqlite3_finalize(row);
    sqlite3_free(sql);
    array_each (name, present)
        free(*name);
    arrfree(present);
}

static void read_block(const struct table_reading *reading, const struct packed_rows *packed)
{
    size_t size = 0;
    uint8_t *bytes = inflate_value(packed->block, packed->size, &size);
    tables_require(reading->tables, bytes, "a value does not inflate");
    spend(reading->tables, size);
    struct block_reader *block = bytes ? block_open(bytes, size) : NULL;
    free(bytes);
    tables_require(reading->tables, block, "a block of its rows does not decode");
    if (!block)
        return;
    for (size_t i = 0; i < reading->width; i++) {
        const char *wanted = reading->shape->columns[i];
        tables_require(reading->tables, block_select(block, bare(wanted), i) || is_optional(wanted),
                       "a block of its rows lacks a column");
    }
    struct field fields[SCHEMA_COLUMN_LIMIT] = {0};
    for (size_t i = 0; i < reading->width; i++)
        fields[i].is_null = true; /* unless the block has that column */
    while (!reading->tables->fault && block_next(block, fields))
        hand_over(reading, fields);
    block_close(block);
}

void tables_read(struct tables *tables, const struct table_shape *shape, row_taker *take,
                 void *context)
{
    if (tables->fault)
        return;
    struct table_reading reading = {
        .tables = tables, .shape = shape, .take = take, .context = context};
    while (shape->columns[reading.width])
        reading.width++;
    tables->table = bare(shape->name);
    read_plain(&reading);
    array_each (packed, tables->packed)
        if (!tables->fault && strcmp(packed->table, tables->table) == 0)
            read_block(&reading, packed);
}

static void keep_block(const struct field *fields, void *context)
{
    struct packed_rows **all = context;
    const struct field *name = &fields[0], *data = &fields[1];
    struct packed_rows packed = {xstrndup(name->bytes ? name->bytes : "", name->size),
                                 xmemdup(data->bytes, data->size), data->size};
    arrput(*all, packed);
}

void tables_open(struct tables *tables, struct database *database)
{
    static const struct table_shape shape = {"?packed", {"name", "data" DEFLATED}};
    /* A packed byte is paid for as it is inflated and as it is read; missing columns cost too. */
    int64_t budget = (int64_t)database->size * SCHEMA_INFLATION_LIMIT * 3;
    *tables = (struct tables){.database = database, .budget = MIN(budget, LARGEST_BUDGET)};
    struct packed_rows *packed = NULL;
    tables_read(tables, &shape, keep_block, &packed);
    tables->packed = packed;
}

void tables_close(struct tables *tables)
{
    array_each (packed, tables->packed) {
        free(packed->table);
        free(packed->block);
    }
    arrfree(tables->packed);
}
