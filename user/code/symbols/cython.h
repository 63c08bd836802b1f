/* The names that Cython's functions had in their .pyx files. */
#pragma once

#include <stdbool.h>

/* Asks whether the same binary has a function of this name. */
struct symbol_asker {
    bool (*has)(void *context, const char *name);
    void *context;
};

/*
 * "package.module.Class.method" for the caller to free, or NULL if `symbol` names no function of a
 * .pyx file. A wrapper whose body is a function apart is marked as one.
 */
char *cython_name(const char *symbol, const struct symbol_asker *asker);

/* Whether it is one of the helpers that Cython writes into every module. */
bool cython_is_helper(const char *symbol);
