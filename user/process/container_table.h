/* The containers, pods and units that a capture's processes are in, and their CPU throttling. */
#pragma once

#include "broker/client.h"

struct container {
    char *name;
    char *cgroup;
    unsigned users;
    uint64_t met_ns;
    bool may_get_name;   /* its runtime may not yet have written it down */
    uint64_t sampled_ns; /* when a process in it last was */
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

/* The same by a sample's `cgroup_ids`, for a process that has ended. False if they are unknown. */
bool container_table_get_sampled(struct container_table *table, const struct sample_record *sample,
                                 struct container **container);

/* Both accept NULL. */
struct container *container_use(struct container *container);
void container_release(struct container *container);

/* Appends the throttling since the last call, and forgets the containers that nothing uses. */
void container_table_turn(struct container_table *table, struct container_throttling **throttlings);

void container_throttlings_free(struct container_throttling *throttlings);
