/* The three formats in which code objects give each instruction its line. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct line_run {
    uint32_t end;  /* the index of the first instruction after it */
    uint32_t line; /* 0 if these instructions have none */
};

/* Decodes as much of a table of CPython 3.`minor` as is sound. Free with arrfree(). */
struct line_run *line_table_decode(unsigned minor, const uint8_t *table, size_t size,
                                   int32_t first_line);

/* 0 if the instruction has no line, or lies beyond the table. */
uint32_t line_table_find(const struct line_run *runs, uint32_t index);

/* Instructions that came from one stretch of text. Columns count bytes of UTF-8, from 0. */
struct code_span {
    uint32_t start, end;        /* indexes of two-byte units: instructions and their caches */
    int64_t line, last_line;    /* 0 if they have none */
    int64_t column, end_column; /* -1 if they have none */
};

/* For a table of CPython 3.11 or later. Free with arrfree(). */
struct code_span *line_table_spans(const uint8_t *table, size_t size, int32_t first_line);
