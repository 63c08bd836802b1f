/*
 * What a code object does, as far as that can tell which text it was compiled from. Constants are
 * kept as digests, which checking.py works out in the same way.
 */
#pragma once

#include "code/cpython/walk.h"

struct cpython_constant {
    uint32_t digest;
    bool is_number;
};

/* Members that point are growing arrays, but for `name`. */
struct cpython_body {
    char *name; /* without its class or module */
    uint32_t first_line;
    uint8_t *table; /* of lines */

    bool is_whole;         /* if not, the object was gone or too large, and there is no more */
    uint8_t *instructions; /* as the interpreter has specialised them */
    char **names, **locals;
    struct cpython_constant *constants;
};

/* Fills in the second part, and `is_whole`, from the code object at that address. */
void cpython_body_read(const struct cpython_interpreter *interpreter, uint64_t code,
                       struct cpython_body *body);

/* Leaves only the first part. */
void cpython_body_shorten(struct cpython_body *body);
void cpython_body_clear(struct cpython_body *body);

/* Equal for equal code, in any process of this release. 0 unless the body is whole. */
uint64_t cpython_body_digest(const struct cpython_body *body, unsigned minor);

/* The digests of constants. */
uint32_t cpython_digest_integer(uint64_t magnitude, bool is_negative);
uint32_t cpython_digest_float(double value);
uint32_t cpython_digest_ascii(const char *text, size_t length);
