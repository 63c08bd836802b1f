#include "code/symbols/dwarf_rows.h"

#include "base/bisect.h"

struct dwarf_rows dwarf_rows_of(Dwarf_Die *unit)
{
    struct dwarf_rows table;
    return dwarf_getsrclines(unit, &table.rows, &table.count) == 0 ? table : (struct dwarf_rows){0};
}

uint64_t dwarf_rows_address(const struct dwarf_rows *table, size_t row)
{
    Dwarf_Addr address = 0;
    dwarf_lineaddr(dwarf_onesrcline(table->rows, row), &address);
    return address;
}

uint32_t dwarf_rows_line(const struct dwarf_rows *table, size_t row)
{
    Dwarf_Line *entry = dwarf_onesrcline(table->rows, row);
    bool is_end;
    int line;
    if (row + 1 >= table->count ||
        dwarf_rows_address(table, row) == dwarf_rows_address(table, row + 1) ||
        dwarf_lineendsequence(entry, &is_end) != 0 || is_end || dwarf_lineno(entry, &line) != 0)
        return 0;
    return line > 0 ? (uint32_t)line : 0;
}

size_t dwarf_rows_up_to(const struct dwarf_rows *table, uint64_t address)
{
    return bisect(row, table->count, dwarf_rows_address(table, row) <= address);
}

uint32_t dwarf_line_in(Dwarf_Attribute *attribute)
{
    Dwarf_Word line;
    return dwarf_formudata(attribute, &line) == 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}
