#include "profile/block.h"

#include <string.h>
#include <sys/param.h>

#include "base/containers.h"
#include "block.pb-c.h"

enum {
    FULL_SIZE = 1 << 20,
    LONGEST_TEXT = 1 << 20,
    LARGEST_BLOCK = 4 << 20,
    LONGEST_NUMBER = 10,
    NULL_LENGTH = -1,
};

void block_add(struct pending_rows *block, const struct field *fields, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct block_column *column = &block->columns[i];
        size_t size = MIN(fields[i].size, LONGEST_TEXT);
        column->has_texts = fields[i].type != FIELD_NUMBER;
        if (column->has_texts)
            arrput(column->numbers, fields[i].bytes ? (int64_t)size : NULL_LENGTH);
        else
            arrput(column->numbers, (int64_t)((uint64_t)fields[i].number - (uint64_t)column->last));
        if (fields[i].bytes && size)
            memcpy(arraddnptr(column->texts, size), fields[i].bytes, size);
        column->last = fields[i].number;
        block->size += LONGEST_NUMBER + size;
    }
}

bool block_is_full(const struct pending_rows *block)
{
    return block->size >= FULL_SIZE;
}

uint8_t *block_encode(struct pending_rows *block, const char *const *names, size_t *size)
{
    Packed__Column columns[SCHEMA_COLUMN_LIMIT], *list[SCHEMA_COLUMN_LIMIT];
    Packed__Block message = PACKED__BLOCK__INIT;
    message.columns = list;
    for (size_t i = 0; names[i]; i++) {
        const struct block_column *column = &block->columns[i];
        packed__column__init(&columns[i]);
        columns[i].name = (char *)names[i];
        columns[i].n_numbers = arrlenu(column->numbers);
        columns[i].numbers = column->numbers;
        columns[i].has_texts = column->has_texts;
        columns[i].texts.len = arrlenu(column->texts);
        columns[i].texts.data = column->texts ? column->texts : (uint8_t *)"";
        list[message.n_columns++] = &columns[i];
    }
    uint8_t *bytes = xrealloc(NULL, packed__block__get_packed_size(&message));
    *size = packed__block__pack(&message, bytes);
    for (size_t i = 0; i < SCHEMA_COLUMN_LIMIT; i++) {
        arrfree(block->columns[i].numbers);
        arrfree(block->columns[i].texts);
    }
    *block = (struct pending_rows){0};
    return bytes;
}

struct block_reader {
    Packed__Block *message;
    size_t row, rows;
    struct selected_column {
        const Packed__Column *column;
        uint64_t sum; /* of its numbers so far: the last value, or where the next text starts */
    } selected[SCHEMA_COLUMN_LIMIT];
};

static bool lengths_fit(const Packed__Column *column)
{
    size_t left = column->texts.len;
    for (size_t i = 0; i < column->n_numbers; i++) {
        if (column->numbers[i] < NULL_LENGTH || column->numbers[i] > (int64_t)left)
            return false;
        left -= (size_t)MAX(column->numbers[i], 0);
    }
    return left == 0;
}

struct block_reader *block_open(const void *bytes, size_t size)
{
    Packed__Block *message =
        size <= LARGEST_BLOCK ? packed__block__unpack(NULL, size, bytes) : NULL;
    if (!message)
        return NULL;
    struct block_reader *reader = xcalloc(1, sizeof(*reader));
    reader->message = message;
    reader->rows = message->n_columns ? message->columns[0]->n_numbers : 0;
    for (size_t i = 0; i < message->n_columns; i++) {
        const Packed__Column *column = message->columns[i];
        if (column->n_numbers != reader->rows || (column->has_texts && !lengths_fit(column))) {
            block_close(reader);
            return NULL;
        }
    }
    return reader;
}

void block_close(struct block_reader *reader)
{
    packed__block__free_unpacked(reader->message, NULL);
    free(reader);
}

bool block_select(struct block_reader *reader, const char *name, size_t position)
{
    for (size_t i = 0; i < reader->message->n_columns; i++) {
        if (strcmp(reader->message->columns[i]->name, name) == 0) {
            reader->selected[position].column = reader->message->columns[i];
            return true;
        }
    }
    return false;
}

static struct field next_field(struct selected_column *selected, size_t row)
{
    const Packed__Column *column = selected->column;
    int64_t number = column->numbers[row];
    if (column->has_texts && number <= 0)
        return (struct field){.type = FIELD_TEXT, .bytes = number == NULL_LENGTH ? NULL : ""};
    uint64_t before = selected->sum;
    selected->sum += (uint64_t)number;
    if (!column->has_texts)
        return (struct field){.number = (int64_t)selected->sum};
    return (struct field){
        .type = FIELD_TEXT, .bytes = column->texts.data + before, .size = (size_t)number};
}

bool block_next(struct block_reader *reader, struct field fields[SCHEMA_COLUMN_LIMIT])
{
    if (reader->row == reader->rows)
        return false;
    for (size_t i = 0; i < SCHEMA_COLUMN_LIMIT; i++)
        if (reader->selected[i].column)
            fields[i] = next_field(&reader->selected[i], reader->row);
    reader->row++;
    return true;
}
