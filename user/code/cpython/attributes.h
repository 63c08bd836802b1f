/* Reads the attributes of an instance, which may keep them in a dictionary or beside itself. */
#pragma once

#include "code/cpython/walk.h"

struct cpython_attribute {
    const char *name;
    uint64_t key; /* where the interned name was last found, which spares comparing the others */
};

/* The object's value for it, or 0. Those of its class do not count. */
uint64_t cpython_read_attribute(const struct cpython_interpreter *interpreter, uint64_t object,
                                struct cpython_attribute *attribute);
