/* The CPython that a process runs, in a form that outlives the process and any thread may use. */
#pragma once

#include <stdatomic.h>

#include "code/cpython/modules.h"

struct broker;

struct python {
    atomic_uint users;
    int pid;
    int memory; /* our own descriptor */
    struct cpython_version version;
    uint64_t runtime, hash_secret; /* live addresses; the second may be 0 */

    /* A program that is known to be this release's interpreter, as the process sees it; or NULL. */
    char *command;

    struct cpython_cell *cells; /* for the recording thread alone */
};

/* Both accept NULL. */
struct python *python_use(struct python *python);
void python_release(struct python *python);

struct cpython_interpreter python_interpreter(struct python *python);

/* Whether its process still runs the same program. */
bool python_is_alive(const struct python *python);

/* A variable of the environment that the process started with, for the caller to free; or NULL. */
char *python_variable(const struct python *python, struct broker *broker, const char *name);
