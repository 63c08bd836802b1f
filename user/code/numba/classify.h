/* Whose code a frame is, which decides the line that pays, and its role, which decides the
 * category. */
#pragma once

#include <stdbool.h>

#include "profile/types.h"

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
