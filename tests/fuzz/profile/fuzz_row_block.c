/* A block of packed rows. Whatever can be read from one is read the same once written again. */
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"
#include "profile/block.h"

enum {
    ID,
    NAME,
    COLUMNS
};

static const char *const names[] = {[ID] = "id", [NAME] = "name", NULL};

static struct block_reader *open_columns(const void *bytes, size_t size)
{
    struct block_reader *reader = block_open(bytes, size);
    for (size_t i = 0; reader && i < COLUMNS; i++)
        block_select(reader, names[i], i);
    return reader;
}

static uint8_t *write_again(struct block_reader *reader, size_t *size)
{
    struct pending_rows block = {0};
    struct field fields[SCHEMA_COLUMN_LIMIT] = {0};
    while (block_next(reader, fields)) {
        use_bytes(fields[ID].bytes, fields[ID].size);
        struct field name = {
            .type = FIELD_TEXT, .bytes = fields[NAME].bytes, .size = fields[NAME].size};
        block_add(&block, (struct field[]){{.number = fields[ID].number}, name}, COLUMNS);
    }
    block_close(reader);
    return block_encode(&block, names, size);
}

void fuzz(struct input input)
{
    struct block_reader *original = open_columns(input.bytes, input.size);
    if (!original)
        return;
    size_t size;
    uint8_t *bytes = write_again(open_columns(input.bytes, input.size), &size);
    struct block_reader *copy = open_columns(bytes, size);
    REQUIRE(copy);
    struct field a[SCHEMA_COLUMN_LIMIT] = {0}, b[SCHEMA_COLUMN_LIMIT] = {0};
    while (block_next(original, a)) {
        REQUIRE(block_next(copy, b) && a[ID].number == b[ID].number);
        REQUIRE(a[NAME].size == b[NAME].size && !a[NAME].bytes == !b[NAME].bytes);
        REQUIRE(!a[NAME].bytes || memcmp(a[NAME].bytes, b[NAME].bytes, a[NAME].size) == 0);
    }
    REQUIRE(!block_next(copy, b));
    block_close(original);
    block_close(copy);
    free(bytes);
}

void make_seeds(void)
{
    static const struct field rows[][COLUMNS] = {
        {{.number = 1}, {.type = FIELD_TEXT, .bytes = "main", .size = 4}},
        {{.number = INT64_MIN}, {.type = FIELD_TEXT, .bytes = NULL, .size = 0}},
        {{.number = INT64_MAX}, {.type = FIELD_TEXT, .bytes = "", .size = 0}},
    };
    struct pending_rows block = {0};
    for (size_t i = 0; i < sizeof(rows) / sizeof(*rows); i++)
        block_add(&block, rows[i], COLUMNS);
    size_t size;
    uint8_t *bytes = block_encode(&block, names, &size);
    add_seed(bytes, size);
    free(bytes);
}
