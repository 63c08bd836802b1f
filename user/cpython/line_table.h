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
