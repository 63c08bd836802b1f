/*
 * The target's own interpreter, in the sandbox, running user/python/jitline/recovery. It keeps what
 * it has copied, so the target may exit before anything is compiled. Its replies are untrusted.
 *
 *   request                                       reply
 *   {"do": "copy", "modules": [ADDRESS…],         {"objects": [{"reason": TEXT} or
 *    "hash_secret": ADDRESS,                        {"digest": TEXT, "sources": [[PATH, TEXT]…]}…]}
 *    "registered": [[ADDRESS, SIZE]…],            where each of a source's two is a CRC-32
 *    "objects": [{"id", "position",
 *      "start", "size"}…]}
 *   + the live objects
 *
 *   {"do": "compile", "id": N}                    {"reason": TEXT} or {"images": [SIZE…],
 *                                                  "functions": [{"address", "image", "symbol"}…]}
 *                                                 + the recompiled objects
 *
 *   {"do": "explain", "id": N, "loops":           {"reason": TEXT} or {"loops": [[{"code", "cause",
 *     [{"line": LINE, "callers": [LINE…],          "cure", "remedy", "is_proved", "line"}…]…]}
 *       "instructions": [[LINE, INLINED]…],       where a LINE is [its path's CRC-32, NUMBER]
 *       "routine", "compiles", "is_within",
 *       "is_simd", "is_settled"}…]}
 *
 *   {"do": "find_pranges", "loops": […]}          the same, of the serial `prange` around each
 *
 *   {"do": "check", "name", "first_line",         {"verdict": "same", "extended" or "different"}
 *    "names", "locals", "constants",
 *    "table_size", "instructions_size"}
 *   + its table, its instructions and a text
 *
 * Each request also has "python": the target's release. While it copies, the helper may send
 * {"read": ADDRESS, "size": N}, and gets the target's bytes.
 */
#pragma once

#include "base/error.h"
#include "broker/client.h"
#include "capture/recovery/message.h"
#include "process/python.h"

#define HELPER_INTERRUPTED "recovery was interrupted"

struct helper;

struct helper_options {
    struct python *python; /* which must be alive, and have a command */
    int cancel;            /* once this is readable, every call fails at once; or -1 */
    unsigned seconds;      /* that one request may take */
    uint64_t memory_bytes; /* 0 for the sandbox's default */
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
