/* Reads Python's own objects from a process. Any of them may be freed or forged. */
#pragma once

#include "cpython/walk.h"

/* Characters of `width` bytes as UTF-8, for the caller to free. NULL for an impossible width. */
char *cpython_decode_string(const uint8_t *bytes, size_t size, size_t width);

/* A string as UTF-8, for the caller to free. NULL if it is no string, or is absurdly long. */
char *cpython_read_string(const struct cpython_interpreter *interpreter, uint64_t object);

/* The contents of a bytes object, for the caller to free; or NULL. */
uint8_t *cpython_read_bytes(const struct cpython_interpreter *interpreter, uint64_t object,
                            size_t *size);

bool cpython_has_type(const struct cpython_interpreter *interpreter, uint64_t object,
                      const char *name);

/* A string that every module has among its first globals, such as __name__, to be freed; or NULL.
 */
char *cpython_read_global(const struct cpython_interpreter *interpreter, uint64_t globals,
                          const char *name);
