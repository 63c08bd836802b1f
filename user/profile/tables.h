/*
 * Reads the rows of a recording's tables, however they are stored: plainly, with some columns
 * deflated, or packed into blocks. Columns go by name, and what is not asked for is left unread.
 * That is what lets a later jitline add tables and columns within one format.
 */
#pragma once

#include "profile/block.h"
#include "profile/database.h"

/* A name that starts with '?' may be missing: such a table is empty, and such a column is NULL. */
struct table_shape {
    const char *name;
    const char *columns[SCHEMA_COLUMN_LIMIT + 1];
};

struct tables {
    struct database *database;
    int64_t budget; /* fields and bytes left: pages that loop yield more than the file holds */
    struct packed_rows *packed;
    const char *table; /* the one that was read last */
    const char *fault; /* what is wrong with it. Once there is one, nothing more is read */
};

/* `fields` are in the order of the shape's columns, and last only for the call. */
typedef void row_taker(const struct field *fields, void *context);

void tables_open(struct tables *tables, struct database *database);
void tables_close(struct tables *tables);

/* Plain rows come first, in the order of their primary key, and then packed ones as written. */
void tables_read(struct tables *tables, const struct table_shape *shape, row_taker *take,
                 void *context);

/* Sets the fault unless `condition` holds. */
void tables_require(struct tables *tables, bool condition, const char *fault);
