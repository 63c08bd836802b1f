/* The functions that a JIT describes in its jit-PID.dump. The JIT may be appending as we read. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct jitdump;

struct jitdump_entry {
    uint64_t serial; /* counts up */
    uint64_t start;
    uint64_t size;
    uint64_t made_ns;                /* on the monotonic clock */
    uint64_t code, lines, unwinding; /* where its records are in the file; 0 for none */
};

/* Whether a mapped file is named as JITs name these. */
bool jitdump_is_named(const char *path);

/* Takes over `fd`. */
struct jitdump *jitdump_new(int fd);
void jitdump_free(struct jitdump *dump);

/* Reads the whole records that were added. Returns true if an address got a new function. */
bool jitdump_refresh(struct jitdump *dump, uint64_t now_ns);

/* The function at `address` at `time_ns`, or else the first to come. Valid until a refresh. */
const struct jitdump_entry *jitdump_find(const struct jitdump *dump, uint64_t address,
                                         uint64_t time_ns);

/* An ELF object with its name, code, lines and unwind data, to free; NULL if it is damaged. */
void *jitdump_image(const struct jitdump *dump, const struct jitdump_entry *entry, size_t *size);
