/*
 * Whether a frame is a runtime's, and its role, which decides the category. All other code counts
 * as the user's here, and has its lines recorded. Reports tell the project from its packages.
 */
#pragma once

#include <stdbool.h>

#include "profile/types.h"

/* What follows the last site-packages or dist-packages directory, or NULL. */
const char *classify_installed_path(const char *path);

/* False for the standard library, NumPy, Numba, llvmlite, jitline and system headers. */
bool classify_source_is_user(const char *path);

struct native_class {
    enum function_role role;
    bool user;
};

/*
 * Classifies native code by its binary's path and its outermost function's name, which may be NULL.
 * `is_cpython` says that the code is the interpreter's, which a program may have linked in.
 */
struct native_class classify_native(const char *object_path, const char *function, bool is_cpython);

/* The names of Python code that was gone before it could be read, and so has no file. */
#define UNKNOWN_PYTHON "[python]"
#define UNKNOWN_LIBRARY_PYTHON "[python library]"

/* Classifies Python code by its file, which may be NULL, and its module.qualname. */
struct native_class classify_python(const char *file, const char *name);
