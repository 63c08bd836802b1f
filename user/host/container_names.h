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
    LAYOUT_JOB, /* of Slurm */
    LAYOUT_POD,
    LAYOUT_CONTAINER,
};

struct layout {
    enum layout_kind kind;
    size_t length; /* of the part of the path that is the container's; the rest is inside it */
    char id[CONTAINER_ID_LENGTH + 1]; /* of a container or job; a pod's uid */
};

struct layout container_layout(const char *path);

/*
 * A descriptor of a runtime's file about the container whose cgroup is `path`; or -1. It is sought
 * under `root`, or if that is NULL on the host and in the container around this one. Takes root.
 */
int container_open_state(const char *root, enum runtime_file file, const char *path);

/* What that file is sought by, for the caller to free. */
char *container_id(const char *path);

struct runtime_reader {
    /* As container_open_state(). */
    int (*open)(void *context, enum runtime_file file, const char *path);
    void *context;
};

/*
 * For the caller to free: the runtime's name, NAMESPACE/POD/CONTAINER, or else a short id; a unit's
 * or a job's name; or the path itself.
 */
char *container_name(const char *path, const struct runtime_reader *reader);

/* Whether `name` is only the short id or path that stands in when no runtime gives one. */
bool container_lacks_name(const char *path, const char *name);

/* How well a word fits a name. */
enum closeness {
    NO_MATCH,
    PARTLY,
    AS_POD,
    EXACTLY,
};

/*
 * The one of `paths` that a user means by `word`: a name, the start of an id, a pod, job or unit.
 * The caller frees it. NULL if there is none, or more than one.
 */
char *container_search(char **paths, const char *word, const struct runtime_reader *reader,
                       enum closeness *best, struct error *err);

/* The hierarchies that runtimes, Slurm and systemd arrange processes in. Ends with NULL. */
extern const char *const container_controllers[];
