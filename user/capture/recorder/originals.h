/*
 * Finds the text that code was made from, or else why it cannot be shown: see
 * docs/internals/source-text.md. It is the recording thread's, and lasts for the whole capture.
 */
#pragma once

#include "capture/recorder/texts.h"
#include "capture/recovery/lines.h"
#include "process/module.h"

enum absence {
    ABSENCE_NONE,
    ABSENCE_NO_FILE,   /* nothing at its path can be read */
    ABSENCE_ELSEWHERE, /* the same, for a binary */
    ABSENCE_TOO_LARGE,
    ABSENCE_STRING,     /* it was compiled from a string */
    ABSENCE_PICKLED,    /* and its original was not found */
    ABSENCE_DIFFERENT,  /* from what Python runs */
    ABSENCE_FREED,      /* what is left of the code object does not fit, but may be damaged */
    ABSENCE_NOT_NUMBAS, /* nor is it what Numba compiled */
    ABSENCE_IN_DOUBT,   /* and no interpreter could be asked */
    ABSENCE_CHANGED,    /* and there is no code object to hold it against */
};

struct original {
    char *path; /* which may say more than the code's own name for its file */
    enum absence absence;
    struct text_digest digest;
    struct python *keeper; /* whose linecache had it under that path; NULL for a file */
};

struct originals;

/* `launched_in` is the directory in which jitline started the program, or NULL. */
struct originals *originals_new(struct broker *broker, const char *launched_in);
void originals_free(struct originals *originals);

/* For Python code and JIT objects that have just been met: does what needs their processes alive.
 */
void originals_prepare(struct originals *originals, struct module **modules);

/* `name` is the module's name for one of its files. The result lasts until the module is forgotten.
 */
const struct original *originals_get(struct originals *originals, struct module *module,
                                     const char *name);

/* Its lines, until the next originals_prepare() or _turn(). NULL if it has none, or none any more.
 */
const struct source_lines *originals_lines(struct originals *originals, const struct module *module,
                                           const struct original *original);

/* Says which texts a JIT's object was compiled from. */
void originals_expect(struct originals *originals, const struct module *module,
                      const struct source_checksum *checksums, size_t count);

void originals_forget(struct originals *originals, const struct module *module);

/* Call it once an interval, so that it holds little. */
void originals_turn(struct originals *originals);
