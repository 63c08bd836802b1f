/* Where each release of CPython keeps what jitline reads. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "cpython.h"

#define OLDEST_CPYTHON 9
#define NEWEST_CPYTHON 15

/* What user space alone reads. Offsets that a version lacks are 0. */
struct cpython_details {
    uint16_t interpreter_modules;
    uint16_t code_constants, code_names;
    uint16_t code_locals[3]; /* each is a tuple of names */
    uint16_t code_bytecode;  /* a bytes object, unless the layout has `code_instructions` */
    uint16_t tuple_items;
    uint16_t type_size, type_flags, type_dictionary_offset;
    uint16_t type_keys;         /* the names of its instances' attributes */
    uint16_t dictionary_values; /* of a split one; its keys come just before */
    uint16_t values_items;
    uint8_t no_operation; /* the opcode of NOP */
};

struct cpython_version {
    unsigned minor; /* 3.minor */
    bool free_threaded;
    struct cpython_layout layout;
    struct cpython_details details;
};

/* For 3.9 to 3.12, which do not describe themselves. False for any other. */
bool cpython_version_by_number(unsigned minor, struct cpython_version *version);

/*
 * From 3.13 on, by the _Py_DebugOffsets with which `_PyRuntime` starts. False if the release is
 * unknown, or if it says that its frames or code objects are not where that release has them.
 */
bool cpython_version_by_runtime(const uint8_t *runtime, size_t size,
                                struct cpython_version *version);
