/* What the JSON of a report and of a diff spell alike. Include it only in such writers. */
#pragma once

#include <jansson.h>
#include <string.h>

#include "base/alloc.h"
#include "base/plain_text.h"
#include "profile/types.h"

static inline void set(json_t *object, const char *key, json_t *value)
{
    json_object_set_new_nocheck(object, key, value);
}

/* Takes over `plain`. NULL gives null. */
static inline json_t *plain_string(char *plain)
{
    json_t *value = plain ? json_string_nocheck(plain) : json_null();
    free(plain);
    return value;
}

static inline json_t *text(const char *bytes)
{
    return plain_string(bytes ? plain_text(bytes, strlen(bytes)) : NULL);
}

static inline json_t *count(uint64_t value)
{
    return json_integer((json_int_t)value);
}

static inline void set_function(json_t *object, const char *name_key,
                                const struct function_row *function)
{
    static const char *const kind_names[] = {
        [KIND_NUMBA] = "numba", [KIND_PYTHON] = "python", [KIND_NATIVE] = "native",
        [KIND_JIT] = "jit",     [KIND_KERNEL] = "kernel",
    };
    set(object, name_key, text(function->name));
    set(object, "signature", text(function->signature));
    set(object, "kind", text(kind_names[function->kind]));
}

/* Left to itself, Jansson would drop the values that it had no memory for. */
static inline void *json_allocate(size_t size)
{
    return xrealloc(NULL, size);
}

/* The outermost object, which must be the first value made. */
static inline json_t *json_start(void)
{
    json_set_alloc_funcs(json_allocate, free);
    return json_object();
}

/* Jansson writes a few bytes at a time, and locking the stream would cost more than they do. */
static inline int json_write(const char *bytes, size_t size, void *out)
{
    return fwrite_unlocked(bytes, 1, size, out) == size ? 0 : -1;
}

/* Prints it and frees it. */
static inline void json_finish(json_t *root, FILE *out)
{
    json_dump_callback(root, json_write, out, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    fputc('\n', out);
    json_decref(root);
}

/* For a figure that is above 0 wherever it was measured. */
static inline json_t *measure(double value)
{
    return value > 0 ? json_real(value) : json_null();
}
