/* Where container runtimes keep what they know of a container. Most of it only root can read. */
#pragma once

#include <sys/types.h>

enum runtime_file {
    RUNTIME_DOCKER,          /* config.v2.json */
    RUNTIME_CONTAINERD,      /* an OCI bundle's config.json */
    RUNTIME_CRIO,            /* likewise */
    RUNTIME_PODMAN,          /* a list of all containers */
    RUNTIME_PODMAN_VOLATILE, /* of those started with --rm */
    RUNTIME_OCI,             /* the state that runc or crun keeps */
    RUNTIME_FILE_COUNT,
};

/*
 * A descriptor of that file for the container `id`, under the directory `root`; or -1. If `user` is
 * not 0, that user's rootless runtime is tried too.
 */
int runtime_file_open(const char *root, enum runtime_file file, const char *id, uid_t user);

/* The same under our own root, or else under that of process 1, which is the host's. */
int runtime_file_open_on_host(enum runtime_file file, const char *id, uid_t user);

/* RUNTIME_CONTAINERD in a Kubernetes node that is itself a container, and has the process `pid`. */
int runtime_file_open_in_node(int pid, const char *id);
