#include "symbols/dwarf_lines.h"

#include <dwarf.h>

#include "base/containers.h"
#include "base/strings.h"
#include "symbols/dwarf_scopes.h"

/* How far to look, each way, for a line to lend to an instruction that has none. */
enum {
    MAX_NEIGHBOUR_ROWS = 256
};

struct joined_path {
    const char *key; /* libdw's string, compared by address */
    char *value;
};

struct dwarf_lines {
    struct dwarf_scopes scopes;
    struct joined_path *paths;
};

/* A unit's line table, sorted by address. */
struct table {
    Dwarf_Lines *rows;
    size_t count;
};

struct dwarf_lines *dwarf_lines_new(Dwarf *dwarf, const struct elf_file *code)
{
    struct dwarf_lines *lines = xcalloc(1, sizeof(*lines));
    dwarf_scopes_init(&lines->scopes, dwarf, code);
    return lines;
}

void dwarf_lines_free(struct dwarf_lines *lines)
{
    if (!lines)
        return;
    map_each (path, lines->paths)
        free(path->value);
    hmfree(lines->paths);
    dwarf_scopes_clear(&lines->scopes);
    free(lines);
}

/* So that one file has one spelling. ".." stays, as it may follow a symbolic link. */
static void drop_dot_directories(char *path)
{
    for (char *dot = path; (dot = strstr(dot, "/./"));)
        memmove(dot, dot + 2, strlen(dot + 2) + 1);
}

static const char *full_path(struct dwarf_lines *lines, Dwarf_Die *unit, const char *path)
{
    if (!path || !path[0] || strcmp(path, "???") == 0)
        return NULL;
    /* libdw puts a directory before Python's names for code with no file, such as <string>. */
    if (path_name(path)[0] == '<' && ends_with(path, ">"))
        return path_name(path);
    if (path[0] == '/' && !strstr(path, "/./"))
        return path;
    char *joined = hmget(lines->paths, path);
    if (joined)
        return joined;
    Dwarf_Attribute attribute;
    const char *directory = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    if (path[0] != '/' && directory && directory[0] == '/')
        joined = xasprintf("%s%s%s", directory, ends_with(directory, "/") ? "" : "/", path);
    else
        joined = xstrdup(path);
    drop_dot_directories(joined);
    hmput(lines->paths, path, joined);
    return joined;
}

/* The attribute may come from another unit, whose files are numbered differently. */
static const char *attribute_file(struct dwarf_lines *lines, Dwarf_Attribute *attribute)
{
    Dwarf_Word index;
    Dwarf_Die unit;
    Dwarf_Files *files;
    size_t count;
    if (!attribute || dwarf_formudata(attribute, &index) != 0 ||
        !dwarf_cu_die(attribute->cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&unit, &files, &count) != 0 || index >= count)
        return NULL;
    return full_path(lines, &unit, dwarf_filesrc(files, index, NULL, NULL));
}

static uint32_t attribute_line(Dwarf_Attribute *attribute)
{
    Dwarf_Word line;
    return dwarf_formudata(attribute, &line) == 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}

static void describe_function(struct dwarf_lines *lines, Dwarf_Die *die, struct object_frame *frame)
{
    Dwarf_Attribute found;
    frame->name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_name, &found));
    frame->linkage_name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &found));
    if (!frame->linkage_name)
        frame->linkage_name =
            dwarf_formstring(dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &found));
    frame->function_file =
        attribute_file(lines, dwarf_attr_integrate(die, DW_AT_decl_file, &found));
    frame->function_line = attribute_line(dwarf_attr_integrate(die, DW_AT_decl_line, &found));
}

static struct table table_of(struct dwarf_unit *unit)
{
    struct table table;
    return dwarf_getsrclines(&unit->die, &table.rows, &table.count) == 0 ? table
                                                                         : (struct table){0};
}

static uint64_t row_address(const struct table *table, size_t row)
{
    Dwarf_Addr address = 0;
    dwarf_lineaddr(dwarf_onesrcline(table->rows, row), &address);
    return address;
}

/* 0 if the row has no line, or covers no code. */
static uint32_t row_line(const struct table *table, size_t row)
{
    Dwarf_Line *entry = dwarf_onesrcline(table->rows, row);
    bool is_end;
    int line;
    if (row + 1 >= table->count || row_address(table, row) == row_address(table, row + 1) ||
        dwarf_lineendsequence(entry, &is_end) != 0 || is_end || dwarf_lineno(entry, &line) != 0)
        return 0;
    return line > 0 ? (uint32_t)line : 0;
}

/* How many rows start at or before `address`. */
static size_t rows_up_to(const struct table *table, uint64_t address)
{
    size_t low = 0, high = table->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (row_address(table, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool can_lend(const struct table *table, size_t row, const struct dwarf_function *function,
                     uint64_t scope)
{
    if (!row_line(table, row))
        return false;
    const struct range *range = range_index_find(&function->ranges, row_address(table, row));
    return range && range->value == scope;
}

/* The nearest row of the same scope: an earlier one if there is any, as code runs forwards. */
static bool find_neighbour(const struct table *table, size_t next,
                           const struct dwarf_function *function, uint64_t scope, size_t *row)
{
    for (*row = next; *row > 0 && next - *row < MAX_NEIGHBOUR_ROWS;)
        if (can_lend(table, --*row, function, scope))
            return true;
    for (*row = next; *row < table->count && *row - next < MAX_NEIGHBOUR_ROWS; ++*row)
        if (can_lend(table, *row, function, scope))
            return true;
    return false;
}

static void take_row(struct dwarf_lines *lines, struct dwarf_unit *unit, const struct table *table,
                     size_t row, struct object_frame *frame)
{
    const char *path = dwarf_linesrc(dwarf_onesrcline(table->rows, row), NULL, NULL);
    frame->file = full_path(lines, &unit->die, path);
    frame->line = row_line(table, row);
}

static void borrow_line(struct dwarf_lines *lines, struct dwarf_unit *unit,
                        const struct dwarf_function *function, uint64_t scope, uint64_t address,
                        struct object_frame *frame)
{
    struct table table = table_of(unit);
    size_t row;
    frame->approximate = find_neighbour(&table, rows_up_to(&table, address), function, scope, &row);
    if (frame->approximate)
        take_row(lines, unit, &table, row, frame);
}

/* Sets where the innermost frame is executing. `function` may be NULL. */
static void locate(struct dwarf_lines *lines, struct dwarf_unit *unit,
                   const struct dwarf_function *function, uint64_t scope, uint64_t address,
                   struct object_frame *frame)
{
    struct table table = table_of(unit);
    size_t next = rows_up_to(&table, address), row = next - 1;
    /* A row that starts in another function has only run on into this one. */
    bool is_own = next > 0 && row_line(&table, row) &&
                  (!function || range_index_find(&function->ranges, row_address(&table, row)));
    if (is_own)
        take_row(lines, unit, &table, row, frame);
    else if (function)
        borrow_line(lines, unit, function, scope, address, frame);
}

size_t dwarf_lines_frames(struct dwarf_lines *lines, uint64_t address, struct object_frame *frames,
                          size_t limit)
{
    const struct range *range = range_index_find(&lines->scopes.ranges, address);
    if (!range || limit == 0)
        return 0;
    struct dwarf_unit *unit = dwarf_scopes_unit(&lines->scopes, range->value);
    struct object_frame frame = {0};
    range = range_index_find(&unit->ranges, address);
    if (!range) {
        /* Assembly language and split DWARF have lines, but no functions. */
        locate(lines, unit, NULL, 0, address, &frame);
        frames[0] = frame;
        return frame.line ? 1 : 0;
    }
    struct dwarf_function *function = dwarf_scopes_function(&lines->scopes, unit, range->value);
    range = range_index_find(&function->ranges, address);
    if (!range)
        return 0;
    locate(lines, unit, function, range->value, address, &frame);

    struct dwarf_scope *scope = &function->scopes[range->value];
    size_t count = scope->depth < limit ? scope->depth + 1 : limit;
    for (;; scope = &function->scopes[scope->parent]) {
        if (scope->depth < limit) {
            describe_function(lines, &scope->die, &frame);
            frames[scope->depth] = frame;
        }
        if (scope->depth == 0)
            return count;
        Dwarf_Attribute found;
        frame.file = attribute_file(lines, dwarf_attr(&scope->die, DW_AT_call_file, &found));
        frame.line = attribute_line(dwarf_attr(&scope->die, DW_AT_call_line, &found));
        frame.approximate = false;
        /* Where LLVM merges the code of two calls, the result is called from no line. */
        if (!frame.line)
            borrow_line(lines, unit, function, scope->parent, address, &frame);
    }
}

struct boundaries {
    struct dwarf_scopes *scopes;
    struct dwarf_unit *unit;
    uint64_t start;
    uint64_t end;
    uint64_t *addresses;
};

static void add_boundary(struct boundaries *found, uint64_t address)
{
    if (address >= found->start && address < found->end)
        arrput(found->addresses, address);
}

static bool add_edges(void *context, const struct range *range)
{
    add_boundary(context, range->start);
    add_boundary(context, range->end);
    return true;
}

static bool add_function(void *context, const struct range *range)
{
    struct boundaries *found = context;
    struct dwarf_function *function =
        dwarf_scopes_function(found->scopes, found->unit, range->value);
    range_index_visit(&function->ranges, range->start, range->end, add_edges, found);
    return true;
}

static bool add_unit(void *context, const struct range *range)
{
    struct boundaries *found = context;
    uint64_t start = range->start > found->start ? range->start : found->start;
    uint64_t end = range->end < found->end ? range->end : found->end;
    found->unit = dwarf_scopes_unit(found->scopes, range->value);
    range_index_visit(&found->unit->ranges, start, end, add_function, found);
    struct table table = table_of(found->unit);
    add_boundary(found, start);
    for (size_t row = rows_up_to(&table, start);
         row < table.count && row_address(&table, row) < end; row++)
        add_boundary(found, row_address(&table, row));
    add_boundary(found, end);
    return true;
}

static int compare_addresses(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

uint64_t *dwarf_lines_boundaries(struct dwarf_lines *lines, uint64_t start, uint64_t end)
{
    struct boundaries found = {.scopes = &lines->scopes, .start = start, .end = end};
    range_index_visit(&lines->scopes.ranges, start, end, add_unit, &found);
    uint64_t *addresses = found.addresses;
    if (!addresses)
        return NULL;
    qsort(addresses, arrlenu(addresses), sizeof(*addresses), compare_addresses);
    size_t kept = 1;
    for (size_t i = 1; i < arrlenu(addresses); i++)
        if (addresses[i] != addresses[kept - 1])
            addresses[kept++] = addresses[i];
    arrsetlen(addresses, kept);
    return addresses;
}
