/* A unit's line table, sorted by address. */
#pragma once

#include <elfutils/libdw.h>

struct dwarf_rows {
    Dwarf_Lines *rows;
    size_t count;
};

/* Empty if the unit has none. */
struct dwarf_rows dwarf_rows_of(Dwarf_Die *unit);

uint64_t dwarf_rows_address(const struct dwarf_rows *table, size_t row);

/* 0 if the row has no line, or covers no code. */
uint32_t dwarf_rows_line(const struct dwarf_rows *table, size_t row);

/* How many rows start at or before `address`. */
size_t dwarf_rows_up_to(const struct dwarf_rows *table, uint64_t address);

/* The line that an attribute holds, or 0. Accepts NULL. */
uint32_t dwarf_line_in(Dwarf_Attribute *attribute);
