/* What a process's modules hold: sys, and the source text that linecache keeps. */
#pragma once

#include "code/cpython/walk.h"

/* The address of sys.modules in each interpreter, newest first. Free with arrfree(). */
uint64_t *cpython_module_tables(const struct cpython_interpreter *interpreter);

/* A module's attribute, in the oldest interpreter that has it; or 0. */
uint64_t cpython_module_attribute(const struct cpython_interpreter *interpreter, const char *module,
                                  const char *name);

/* The same if it is a string, or the first of a list of strings, for the caller to free; or NULL.
 */
char *cpython_module_string(const struct cpython_interpreter *interpreter, const char *module,
                            const char *name);

/* Source that is in no file, such as a notebook's cell. */
struct cpython_cell {
    char *key;        /* the name that its code has for a file's */
    uint64_t address; /* of its lines */
    char *text;
    size_t size;
};

/* Adds what linecache has gained to `*cells`, a map by strings that starts as NULL. */
void cpython_cells_update(const struct cpython_interpreter *interpreter,
                          struct cpython_cell **cells);
void cpython_cells_free(struct cpython_cell *cells);
