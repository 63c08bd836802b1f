/* A JIT object of the user's Numba code, and how far its copying and recovery have come. */
#pragma once

#include "capture/recovery/lines.h"
#include "capture/recovery/message.h"
#include "process/module.h"

#define SUBJECT_KEY_SIZE 33
#define LONGEST_REASON 400

enum subject_state {
    SUBJECT_WAITING, /* to be copied */
    SUBJECT_COPIED,
    SUBJECT_SETTLED, /* each function has lines, or a reason */
};

struct runner {
    int32_t key;    /* a pid */
    uint32_t value; /* its container's id in the recording, or 0 */
};

struct subject_function {
    uint64_t start, size;
    uint64_t digest;        /* of its machine code */
    char *name;             /* as people know it; NULL unless it is the user's */
    uint64_t samples;       /* with it on the stack, in this recording */
    struct runner *runners; /* a hash map of the processes that those were of */
    const char *reason; /* why it has no lines, if the subject's own does not say; NULL if it has */
};

struct subject {
    struct module *module; /* of which it is a user */
    struct recovery_target *target;
    uint64_t position; /* in the target's list of objects */
    struct subject_function *functions;

    bool has_own_lines; /* so it is copied only to be explained */
    bool is_dormant;    /* and that only once it turns out to be warm */
    uint64_t likeness;  /* equal for the same functions in another process */

    enum subject_state state;
    unsigned held_by;    /* the number of the target's helper that has a copy, or 0 */
    uint64_t samples;    /* of its user functions, since it was met */
    uint64_t ticks;      /* the same while it is dormant, but with no delay */
    uint64_t held_bytes; /* the most memory that a stack through it has held */
    unsigned setbacks;   /* helpers that ended under it */
    bool outlived_target;
    char key[SUBJECT_KEY_SIZE]; /* in the cache; "" if it cannot have one */
    char *reason, *remedy;      /* each may be NULL */
    struct recovered_lines lines;
};

/* NULL if the module has none of the user's Numba code. */
struct subject *subject_new(struct module *module);
void subject_free(struct subject *subject);

struct subject_function *subject_function_at(const struct subject *subject, uint64_t address);

uint64_t subject_digest(const uint8_t *code, size_t size);

/* Takes the helper's word on a copy. False if it gave none, or a reason. */
bool subject_take_copy(struct subject *subject, const json_t *answer);

/*
 * Keeps the lines of each function in `reply` that is proved equal, in place of any kept before.
 * Returns whether that was all of them, and some.
 */
bool subject_prove(struct subject *subject, const struct message *reply);

/* Takes the lines that an equal object got. False if `kept` is damaged. */
bool subject_take_cached(struct subject *subject, const struct message *kept);

/* `reason` is untrusted. Both may be NULL. */
void subject_set_reason(struct subject *subject, const char *reason, const char *remedy);
