#include "code/cpython/line_table.h"

#include <stdbool.h>

#include "base/bisect.h"
#include "base/containers.h"

#define INSTRUCTION_BYTES 2

static void add_run(struct line_run **runs, uint64_t end, int64_t line)
{
    struct line_run run = {end < UINT32_MAX ? (uint32_t)end : UINT32_MAX,
                           line > 0 && line <= INT32_MAX ? (uint32_t)line : 0};
    if (run.end <= (*runs ? arrlast(*runs).end : 0))
        return;
    if (*runs && arrlast(*runs).line == run.line)
        arrlast(*runs).end = run.end;
    else
        arrput(*runs, run);
}

/* Pairs of a length in bytes and the change of line that follows it. */
static struct line_run *decode_3_9(const uint8_t *table, size_t size, int64_t line)
{
    struct line_run *runs = NULL;
    uint64_t offset = 0;
    for (size_t i = 0; i + 1 < size; i += 2) {
        offset += table[i];
        add_run(&runs, offset / INSTRUCTION_BYTES, line);
        line += (int8_t)table[i + 1];
    }
    add_run(&runs, UINT32_MAX, line);
    return runs;
}

/* Pairs of a length in bytes and the change of line that comes before it. */
static struct line_run *decode_3_10(const uint8_t *table, size_t size, int64_t line)
{
    struct line_run *runs = NULL;
    uint64_t offset = 0;
    for (size_t i = 0; i + 1 < size; i += 2) {
        bool has_line = (int8_t)table[i + 1] != INT8_MIN;
        offset += table[i];
        line += has_line ? (int8_t)table[i + 1] : 0;
        add_run(&runs, offset / INSTRUCTION_BYTES, has_line ? line : 0);
    }
    return runs;
}

struct cursor {
    const uint8_t *at, *end;
    bool failed;
};

static int64_t read_byte(struct cursor *cursor)
{
    cursor->failed |= cursor->at == cursor->end;
    return cursor->failed ? 0 : *cursor->at++;
}

/* Six bits a byte, lowest first. */
static int64_t read_unsigned(struct cursor *cursor)
{
    int64_t value = 0;
    for (int shift = 0; shift < 36; shift += 6) {
        int64_t byte = read_byte(cursor);
        value |= (byte & 63) << shift;
        if (!(byte & 64))
            return value;
    }
    cursor->failed = true;
    return 0;
}

static int64_t read_signed(struct cursor *cursor)
{
    int64_t bits = read_unsigned(cursor);
    return bits & 1 ? -(bits >> 1) : bits >> 1;
}

/* What follows an entry's first byte. `*line` is the last entry's, and becomes this one's. */
static struct code_span read_place(struct cursor *cursor, int form, int64_t *line)
{
    enum {
        ONE_LINE = 10, /* plus the change of line; the forms below it stay on their line */
        NO_COLUMNS = 13,
        LONG = 14,
        NO_LINE = 15,
    };
    struct code_span span = {.column = -1, .end_column = -1};
    if (form == NO_LINE)
        return span;
    *line += form >= NO_COLUMNS ? read_signed(cursor) : form > ONE_LINE ? form - ONE_LINE : 0;
    span.line = span.last_line = *line;
    if (form == LONG) {
        span.last_line += read_unsigned(cursor);
        span.column = read_unsigned(cursor) - 1;
        span.end_column = read_unsigned(cursor) - 1;
    } else if (form < ONE_LINE) {
        int64_t packed = read_byte(cursor);
        span.column = form * 8 + (packed >> 4 & 7);
        span.end_column = span.column + (packed & 15);
    } else if (form < NO_COLUMNS) {
        span.column = read_byte(cursor);
        span.end_column = read_byte(cursor);
    }
    return span;
}

static bool is_same_place(const struct code_span *a, const struct code_span *b)
{
    return a->line == b->line && a->last_line == b->last_line && a->column == b->column &&
           a->end_column == b->end_column;
}

/* An entry starts with the only byte that has its top bit set: | 1 | form: 4 | length - 1: 3 | */
struct code_span *line_table_spans(const uint8_t *table, size_t size, int32_t first_line)
{
    struct code_span *spans = NULL;
    int64_t line = first_line;
    if (!size)
        return NULL;
    for (struct cursor cursor = {table, table + size, false}; cursor.at < cursor.end;) {
        int first = (int)read_byte(&cursor);
        if (!(first & 128))
            continue;
        struct code_span span = read_place(&cursor, first >> 3 & 15, &line);
        if (cursor.failed)
            break;
        span.start = spans ? arrlast(spans).end : 0;
        span.end = span.start + (first & 7) + 1;
        if (spans && is_same_place(&span, &arrlast(spans)))
            arrlast(spans).end = span.end;
        else
            arrput(spans, span);
    }
    return spans;
}

static struct line_run *decode_3_11(const uint8_t *table, size_t size, int32_t first_line)
{
    struct line_run *runs = NULL;
    struct code_span *spans = line_table_spans(table, size, first_line);
    array_each (span, spans)
        add_run(&runs, span->end, span->line);
    arrfree(spans);
    return runs;
}

struct line_run *line_table_decode(unsigned minor, const uint8_t *table, size_t size,
                                   int32_t first_line)
{
    return minor == 9    ? decode_3_9(table, size, first_line)
           : minor == 10 ? decode_3_10(table, size, first_line)
                         : decode_3_11(table, size, first_line);
}

uint32_t line_table_find(const struct line_run *runs, uint32_t index)
{
    size_t ended = bisect(i, arrlenu(runs), runs[i].end <= index);
    return ended < arrlenu(runs) ? runs[ended].line : 0;
}
