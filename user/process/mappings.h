/* The executable mappings of one process, with the time at which each appeared. */
#pragma once

#include "process/module.h"

enum mapping_kind {
    MAPPING_FILE,
    MAPPING_VDSO,
    MAPPING_ANONYMOUS,
};

struct mapping {
    uint64_t start, end;
    uint64_t offset;
    uint64_t inode;
    uint64_t born_ns;
    char *path;
    enum mapping_kind kind;
    bool partly_hidden;    /* a later mapping of something else overlaps it */
    struct module *module; /* NULL until an address in it is first met */
    uint64_t bias;         /* the module's address less the live one */
};

struct mappings {
    struct mapping *all; /* oldest first: a later mapping hides the earlier ones under it */
    uint64_t replaced_ns;
    bool has_hidden;
    uint32_t files_added;
    uint32_t recent[64]; /* by address: an index into `all`, plus one */
};

/*
 * Copies `mapping`, which needs only the fields down to `path`. Returns true if it changes the
 * meaning of an address that was already met.
 */
bool mappings_add(struct mappings *mappings, const struct mapping *mapping);

/* Adds what the text of /proc/PID/maps lists, as born at `time_ns`. Returns as mappings_add(). */
bool mappings_add_listed(struct mappings *mappings, char *maps, uint64_t time_ns);

/* The mapping that held `address` at `time_ns`, or NULL. Valid until the next change. */
struct mapping *mappings_find(struct mappings *mappings, uint64_t address, uint64_t time_ns);

/* Drops the mappings that later ones hide wholly. Earlier times can no longer be asked about. */
void mappings_forget_hidden(struct mappings *mappings);

void mappings_copy(struct mappings *to, const struct mappings *from);
void mappings_clear(struct mappings *mappings);
