/* The containers, pods and units that a capture's processes are in, and their CPU throttling. */
#pragma once

#include "broker/client.h"

struct container {
    char *name;
    char *cgroup;
    unsigned users;
    int statistics; /* its cpu.stat, or -1 */
    uint64_t throttled_ns;
};

/* Time for which a container had used up its CPU quota. It owns its strings. */
struct container_throttling {
    char *name;
    char *cgroup;
    uint64_t ns;
};

struct container_table;

struct container_table *container_table_new(struct broker *broker);
void container_table_free(struct container_table *table);

/* Adds a user to the container that the text of /proc/`pid`/cgroup shows. NULL for none. */
struct container *container_table_get(struct container_table *table, int pid,
                                      const char *membership);

/* Both accept NULL. */
struct container *container_use(struct container *container);
void container_release(struct container *container);

/* Appends the throttling since the last call, and forgets the containers that nothing uses. */
void container_table_turn(struct container_table *table, struct container_throttling **throttlings);

void container_throttlings_free(struct container_throttling *throttlings);

/* The cgroup directory of what `word` names, to free; or NULL. The scope must not yet be set. */
char *container_locate(struct broker *broker, const char *word, struct error *err);
