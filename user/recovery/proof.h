/*
 * Whether a recompiled function is the live one. Equal instructions are not enough: `x * 2.7` and
 * `x * 3.1` have the same, as do calls to `sin` and `cos`.
 */
#pragma once

#include "recovery/image.h"

enum difference {
    DIFFERENCE_NONE,
    DIFFERENCE_NAME, /* or signature */
    DIFFERENCE_CODE,
    DIFFERENCE_CALLEE,
    DIFFERENCE_CONSTANT,
};

/* Compares names and signatures, machine code, and all that relocations lead to. */
enum difference proof_compare(const struct image *live, const struct image_symbol *live_function,
                              const struct image *copy, const struct image_symbol *copy_function);

/* A symbol without what differs between processes: counters and addresses. The caller frees it. */
char *proof_lasting_name(const char *symbol);
