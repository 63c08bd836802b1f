/* What a helper is asked about the hot loops of one function, and its answer. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

struct question {
    uint64_t address, digest; /* of the function's machine code; see subject_digest() */
    const char *name;
    json_t *loops; /* as in helper.h */

    /* The recovering thread's, until recovery_stop(). */
    bool is_settled;
    json_t *answer, *pranges; /* each has a list for each loop, or is NULL */
    char *reason;             /* why there is none; NULL if it was not got to */
};
