/* What passes between capture/recovery/sandbox.c and the sandbox's keeper. The broker only
 * introduces them. */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define SANDBOX_SCRATCH "/dev/shm"
#define SANDBOX_LONGEST_PLAN (2 << 20)

/* The descriptors that come with REQUEST_SANDBOX, in order. The reply carries a pidfd. */
enum sandbox_descriptor {
    SANDBOX_INPUT,
    SANDBOX_OUTPUT,
    SANDBOX_ERRORS,
    SANDBOX_CONTROL, /* a packet socket: news comes out, and closing it ends the helper */
    SANDBOX_PLAN,    /* a file that holds a struct sandbox_plan */
    SANDBOX_DESCRIPTORS,
};

struct sandbox_plan {
    uint64_t memory_bytes;
    uint32_t seconds, cpu_seconds;
    uint32_t argument_count, change_count;
    /* The interpreter, the arguments, the changes to the environment; each ends with NUL. */
    char words[];
};

/* Sent once when the helper has started (status 0), and once when it has ended or cannot start. */
struct sandbox_news {
    int32_t status; /* -1 comes with an error */
    struct error error;
};
