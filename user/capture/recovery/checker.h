/*
 * Has a target's own release of Python, in the sandbox, say whether a text compiles to a live code
 * object. It imports and runs nothing of the target's, so one helper serves all of its like.
 */
#pragma once

#include "broker/client.h"
#include "code/cpython/body.h"
#include "process/python.h"

struct checker;

enum check {
    CHECK_UNAVAILABLE,
    CHECK_SAME,
    CHECK_EXTENDED, /* the live code has more in it, as when an import hook has rewritten it */
    CHECK_DIFFERENT,
};

struct checker *checker_new(struct broker *broker);
void checker_free(struct checker *checker);

/* `python` may be NULL. It must be alive, unless a helper is already running for its like. */
enum check checker_compare(struct checker *checker, int vantage, struct python *python,
                           const struct cpython_body *body, const char *text, size_t size);

/* Call it now and then. Ends the helpers that have been idle for a while. */
void checker_rest(struct checker *checker);
