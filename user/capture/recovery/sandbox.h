/*
 * Runs a target's own interpreter where it can do no harm: see docs/internals/sandbox.md for the
 * guards. All that comes out of it is untrusted.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct broker;

struct sandbox_options {
    int pid; /* the target, which must be alive and in the broker's scope */

    /* What follows the interpreter's name. Ends with NULL; each is shorter than 128 kB. */
    const char *const *arguments;

    /* Changes to the target's environment: "NAME=value" sets, "NAME" removes. May be NULL. */
    const char *const *environment;

    /* A path as the target sees it, which the caller knows to be an interpreter's. */
    const char *interpreter;

    /* Limits on the helper and its children together. 0 gives the default. */
    unsigned seconds;      /* on the wall clock, from the start; 900 */
    unsigned cpu_seconds;  /* 300 */
    uint64_t memory_bytes; /* scratch space included; 4 GB, or less if the host has less to spare */
};

struct sandbox {
    /* Our ends of its standard streams: non-blocking pipes. Set one to -1 if you close it. */
    int input, output, errors;
    int pidfd;   /* readable once the helper and all its children have ended */
    int control; /* for sandbox_finish() */
};

/*
 * Returns once the interpreter has started, which takes milliseconds; the target may exit from then
 * on. Only the calling thread waits. The one writable directory is $TMPDIR. On failure, `err` gives
 * the reason, worded to follow "lines were not recovered: ".
 */
int sandbox_start(struct broker *broker, const struct sandbox_options *options,
                  struct sandbox *sandbox, struct error *err);

/*
 * Waits up to `wait_ms` for the helper to end, kills it otherwise, and closes the descriptors.
 * Returns its exit status, or -1 with the reason if a limit, a signal or this call ended it.
 * The helper is also killed when this process or the broker ends.
 */
int sandbox_finish(struct sandbox *sandbox, int wait_ms, struct error *err);
