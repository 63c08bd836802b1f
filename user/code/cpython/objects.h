/* Reads Python's own objects from a process. Any of them may be freed or forged. */
#pragma once

#include "code/cpython/walk.h"

/* Characters of `width` bytes as UTF-8, for the caller to free. NULL for an impossible width. */
char *cpython_decode_string(const uint8_t *bytes, size_t size, size_t width);

/* A string as UTF-8, for the caller to free. NULL if it is no string, or is absurdly long. */
char *cpython_read_string(const struct cpython_interpreter *interpreter, uint64_t object);

/* The contents of a bytes object, for the caller to free; or NULL. */
uint8_t *cpython_read_bytes(const struct cpython_interpreter *interpreter, uint64_t object,
                            size_t *size);

#define CPYTHON_TYPE_NAME_SIZE 32

/* The name of the object's type, cut short if need be; "" if it cannot be read. */
void cpython_type_name(const struct cpython_interpreter *interpreter, uint64_t object,
                       char name[CPYTHON_TYPE_NAME_SIZE]);

bool cpython_has_type(const struct cpython_interpreter *interpreter, uint64_t object,
                      const char *name);

/* A string that every module has among its first globals, such as __name__, to be freed; or NULL.
 */
char *cpython_read_global(const struct cpython_interpreter *interpreter, uint64_t globals,
                          const char *name);

/* The word at `address`; 0 if it cannot be read. */
uint64_t cpython_read_word(const struct cpython_interpreter *interpreter, uint64_t address);

/* An int from 0 to 2**60 - 1; 0 if it is anything else. */
uint64_t cpython_read_unsigned(const struct cpython_interpreter *interpreter, uint64_t object);

/* The items of a tuple or list, to be freed with arrfree(). False if it is neither, or too long. */
bool cpython_read_items(const struct cpython_interpreter *interpreter, uint64_t object,
                        uint64_t **items);

/* A dictionary's keys and values in turn, to be freed with arrfree(): at most `limit` of each. */
uint64_t *cpython_read_entries(const struct cpython_interpreter *interpreter, uint64_t dictionary,
                               size_t limit);

/* The value of a key that is a string, among the first `limit` entries; or 0. */
uint64_t cpython_look_up(const struct cpython_interpreter *interpreter, uint64_t dictionary,
                         const char *name, size_t limit);
