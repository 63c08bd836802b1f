/* Names a container from its cgroup's path and its runtime's files. No daemon is asked. */
#pragma once

#include "host/cgroups.h"
#include "host/runtime_files.h"

#define CONTAINER_ID_LENGTH 64

/* The later, the more it says. */
enum layout_kind {
    LAYOUT_ROOT,
    LAYOUT_UNKNOWN,
    LAYOUT_UNIT,
    LAYOUT_POD,
    LAYOUT_CONTAINER,
};

struct layout {
    enum layout_kind kind;
    size_t length; /* of the part of the path that is the container's; the rest is inside it */
    char id[CONTAINER_ID_LENGTH + 1]; /* of a container; a pod's uid */
};

struct layout container_layout(const char *path);

struct runtime_reader {
    /* As runtime_file_open(). */
    int (*open)(void *context, enum runtime_file file, const char *id, uid_t user);
    void *context;
};

/*
 * For the caller to free: the runtime's name, NAMESPACE/POD/CONTAINER, or else a short id; a unit's
 * name; or the path itself.
 */
char *container_name(const char *path, const struct runtime_reader *reader);

/*
 * The one of `paths` that a user means by `word`: a name, the start of an id, a pod or a unit.
 * The caller frees it. NULL if there is none, or more than one.
 */
char *container_search(char **paths, const char *word, const struct runtime_reader *reader,
                       struct error *err);
