/*
 * The target's own interpreter, in the sandbox, running user/python/jitline/recovery. It keeps what
 * it has copied, so the target may exit before anything is compiled. Its replies are untrusted.
 *
 *   request                                       reply
 *   {"do": "copy", "maps_size": N,                {"objects": [{"reason": TEXT} or
 *    "registered": [[ADDRESS, SIZE]…],              {"digest": TEXT, "sources": [[PATH, TEXT]…]}…]}
 *    "objects": [{"id", "position",               where each of a source's two is a CRC-32
 *      "start", "size"}…]}
 *   + /proc/PID/maps and the live objects
 *
 *   {"do": "compile", "id": N}                    {"reason": TEXT} or {"images": [SIZE…],
 *                                                  "functions": [{"address", "image", "symbol"}…]}
 *                                                 + the recompiled objects
 *
 * While it copies, it may send {"read": ADDRESS, "size": N}, and gets the target's bytes.
 */
#pragma once

#include "base/error.h"
#include "broker/client.h"
#include "recovery/message.h"

struct helper;

struct helper_options {
    int pid;
    int memory; /* the target's; the caller keeps it open */
    int cancel; /* once this is readable, every call fails at once */
    bool ordinary_priority;
};

struct helper *helper_start(struct broker *broker, const struct helper_options *options,
                            struct error *err);

/* After a failure the helper has ended, and can only be freed. */
int helper_ask(struct helper *helper, const struct message *request, struct message *reply,
               struct error *err);

/* Kills it. Accepts NULL. */
void helper_free(struct helper *helper);

/* The Python that it runs. Results hold only as long as this stays the same. */
const char *helper_package(size_t *size);
