#include "code/cpython/modules.h"

#include <string.h>

#include "base/containers.h"
#include "code/cpython/objects.h"

#define MOST_INTERPRETERS 256
#define MOST_ENTRIES 16384
#define MOST_CELL_BYTES (16 << 20) /* of a process, and also the most that one update reads */

/* An entry of linecache.cache is (size, time of modification, lines, name). */
enum {
    ENTRY_TIME = 1,
    ENTRY_LINES = 2,
};

uint64_t *cpython_module_tables(const struct cpython_interpreter *interpreter)
{
    const struct cpython_version *version = interpreter->version;
    uint64_t *tables = NULL, link = interpreter->runtime + version->layout.runtime_interpreters;
    for (uint64_t i = 0, state;
         i < MOST_INTERPRETERS && (state = cpython_read_word(interpreter, link)); i++) {
        uint64_t table =
            cpython_read_word(interpreter, state + version->details.interpreter_modules);
        if (cpython_has_type(interpreter, table, "dict"))
            arrput(tables, table);
        link = state + version->layout.interpreter_next;
    }
    return tables;
}

uint64_t cpython_module_attribute(const struct cpython_interpreter *interpreter, const char *module,
                                  const char *name)
{
    uint64_t *tables = cpython_module_tables(interpreter), value = 0;
    while (!value && arrlen(tables)) {
        uint64_t found = cpython_look_up(interpreter, arrpop(tables), module, MOST_ENTRIES);
        if (cpython_has_type(interpreter, found, "module")) {
            uint64_t space =
                cpython_read_word(interpreter, found + interpreter->version->layout.object_size);
            value = cpython_look_up(interpreter, space, name, MOST_ENTRIES);
        }
    }
    arrfree(tables);
    return value;
}

char *cpython_module_string(const struct cpython_interpreter *interpreter, const char *module,
                            const char *name)
{
    uint64_t *items, value = cpython_module_attribute(interpreter, module, name);
    if (cpython_read_items(interpreter, value, &items) && items)
        value = items[0];
    arrfree(items);
    return cpython_has_type(interpreter, value, "str") ? cpython_read_string(interpreter, value)
                                                       : NULL;
}

/* Some who fill linecache leave out the lines' endings. False if it would pass `*budget`. */
static bool read_lines(const struct cpython_interpreter *interpreter, struct cpython_cell *cell,
                       int64_t *budget)
{
    enum {
        WORK_PER_LINE = 64
    };
    uint64_t *lines;
    char *text = NULL;
    bool whole = cpython_read_items(interpreter, cell->address, &lines);
    *budget -= WORK_PER_LINE * arrlen(lines);
    for (size_t i = 0; whole && i < arrlenu(lines); i++) {
        char *line = *budget > 0 ? cpython_read_string(interpreter, lines[i]) : NULL;
        size_t length = line ? strlen(line) : 0;
        *budget -= (int64_t)length;
        if (length)
            memcpy(arraddnptr(text, length), line, length);
        if (!length || line[length - 1] != '\n')
            arrput(text, '\n');
        whole = line != NULL;
        free(line);
    }
    cell->size = arrlenu(text);
    cell->text = whole && text ? xstrndup(text, cell->size) : NULL;
    arrfree(text);
    arrfree(lines);
    return cell->text != NULL;
}

/* The lines of an entry that was not read from a file, and so has no time; or else 0. */
static uint64_t lines_of_cell(const struct cpython_interpreter *interpreter, uint64_t entry)
{
    uint64_t *fields, lines = 0;
    if (cpython_read_word(interpreter, entry + interpreter->version->layout.object_size) > 4)
        return 0;
    if (cpython_read_items(interpreter, entry, &fields) && arrlen(fields) > ENTRY_LINES &&
        cpython_has_type(interpreter, fields[ENTRY_TIME], "NoneType"))
        lines = fields[ENTRY_LINES];
    arrfree(fields);
    return lines;
}

void cpython_cells_update(const struct cpython_interpreter *interpreter,
                          struct cpython_cell **cells)
{
    if (!*cells)
        sh_new_strdup(*cells);
    int64_t budget = MOST_CELL_BYTES;
    map_each (cell, *cells)
        budget -= (int64_t)cell->size;
    uint64_t cache = cpython_module_attribute(interpreter, "linecache", "cache");
    uint64_t *pairs = cache ? cpython_read_entries(interpreter, cache, MOST_ENTRIES) : NULL;
    /* Newest first, in case not all fit. */
    for (size_t i = arrlenu(pairs); i > 0 && budget > 0; i -= 2) {
        struct cpython_cell cell = {.address = lines_of_cell(interpreter, pairs[i - 1])};
        cell.key = cell.address ? cpython_read_string(interpreter, pairs[i - 2]) : NULL;
        struct cpython_cell *known = cell.key ? shgetp_null(*cells, cell.key) : NULL;
        /* What -c was given is part of the command line, and may be a secret. */
        bool is_new = cell.key && strcmp(cell.key, "<string>") != 0 &&
                      (!known || known->address != cell.address);
        if (is_new && read_lines(interpreter, &cell, &budget)) {
            if (known) {
                free(known->text);
                (void)shdel(*cells, cell.key);
            }
            shputs(*cells, cell);
        }
        free(cell.key);
    }
    arrfree(pairs);
}

void cpython_cells_free(struct cpython_cell *cells)
{
    map_each (cell, cells)
        free(cell->text);
    shfree(cells);
}
