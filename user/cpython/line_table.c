#include "cpython/line_table.h"

#include <stdbool.h>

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

/* Six bits a byte, lowest first, with the sign in the lowest. False if it does not end. */
static bool read_signed(const uint8_t *bytes, size_t size, int64_t *value)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < size && i < 6; i++) {
        bits |= (uint64_t)(bytes[i] & 63) << 6 * i;
        if (!(bytes[i] & 64)) {
            *value = bits & 1 ? -(int64_t)(bits >> 1) : (int64_t)(bits >> 1);
            return true;
        }
    }
    return false;
}

/* An entry starts with the only byte that has its top bit set: | 1 | form: 4 | length - 1: 3 | */
static struct line_run *decode_3_11(const uint8_t *table, size_t size, int64_t line)
{
    enum {
        ONE_LINE = 10, /* plus the change of line; the forms below it stay on their line */
        NO_COLUMNS = 13,
        LONG = 14,
        NO_LINE = 15,
    };
    struct line_run *runs = NULL;
    uint64_t index = 0;
    for (size_t i = 0; i < size; i++) {
        if (!(table[i] & 128))
            continue;
        int form = table[i] >> 3 & 15;
        int64_t change = form > ONE_LINE && form < NO_COLUMNS ? form - ONE_LINE : 0;
        if ((form == NO_COLUMNS || form == LONG) &&
            !read_signed(table + i + 1, size - i - 1, &change))
            break;
        line += change;
        index += (table[i] & 7) + 1;
        add_run(&runs, index, form == NO_LINE ? 0 : line);
    }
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
    size_t low = 0, high = arrlenu(runs);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (runs[middle].end <= index)
            low = middle + 1;
        else
            high = middle;
    }
    return low < arrlenu(runs) ? runs[low].line : 0;
}
