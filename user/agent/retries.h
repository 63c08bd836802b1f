/*
 * Which request goes to a server next, and when. The caller gives the time, so this can be tested.
 *
 * A failure may be the server's or the request's. The server's makes every request wait, for longer
 * each time, and costs none of them. The request's is a strike, which makes only that one wait
 * longer, and after too many it is given up. Being throttled is a strike, and so is failing again
 * after the server has taken another request. Requests take turns, so none blocks the rest.
 */
#pragma once

#include "agent/protocol.h"

enum {
    MOST_STRIKES = 7
};

/* Starts as all zero. */
struct retries {
    uint64_t pause_ns; /* 0 while the server answers */
    uint64_t next_try_ns;
    uint64_t delivered_ns; /* when it last took a request */
    struct failed *failed; /* an stb_ds array, in order of name */
};

void retries_free(struct retries *retries);

struct turn {
    const char *name; /* NULL if none is due */
    uint64_t wait_ns; /* until one is; UINT64_MAX if there are none */
};

/* `names` is a sorted stb_ds array of all that wait. */
struct turn retries_next(struct retries *retries, char **names, uint64_t now_ns);

/* `asked_ns` is the pause that the server asked for. Returns whether the request is done with. */
bool retries_note(struct retries *retries, const char *name, enum delivery delivery,
                  uint64_t asked_ns, uint64_t now_ns);
