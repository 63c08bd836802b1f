/* Rows of one table that are stored together, as block.proto describes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "profile/schema.h"

/* One column of one row. */
struct field {
    enum {
        FIELD_NUMBER,
        FIELD_TEXT,
        FIELD_BLOB
    } type;
    int64_t number;
    const void *bytes; /* of a text or a blob, which is NULL without them */
    size_t size;
    bool is_null; /* set when it is read, and then the rest is zero */
};

/* Rows that wait to be stored. All zero is empty. */
struct pending_rows {
    struct block_column {
        int64_t *numbers, last;
        uint8_t *texts;
        bool has_texts;
    } columns[SCHEMA_COLUMN_LIMIT];
    size_t size; /* at most, once encoded */
};

/* Every row has the same count and types of fields. A text is cut after 1 MB. */
void block_add(struct pending_rows *block, const struct field *fields, size_t count);

/* Whether it must be encoded before another row is added. */
bool block_is_full(const struct pending_rows *block);

/* Empties `block`. `names` are its columns', and end with NULL. The caller frees the result. */
uint8_t *block_encode(struct pending_rows *block, const char *const *names, size_t *size);

struct block_reader;

/* NULL if it is damaged. */
struct block_reader *block_open(const void *bytes, size_t size);
void block_close(struct block_reader *reader);

/* Makes that column the field at `position` in each row. False if there is none. */
bool block_select(struct block_reader *reader, const char *name, size_t position);

/* Fills in the selected fields of the next row, if there is one. They last as the reader does. */
bool block_next(struct block_reader *reader, struct field fields[SCHEMA_COLUMN_LIMIT]);
