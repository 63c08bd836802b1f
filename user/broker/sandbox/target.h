/* What the sandbox takes from its target. Nothing is freed: it lasts as long as the keeper. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "base/error.h"
#include "host/procfs.h"

struct sandbox_target {
    struct credentials user;
    int root, mount_namespace;
    int user_namespace, host_name_namespace; /* -1 where they are ours */
    bool is_rootless; /* we are its user already, and have a copy of its mounts */

    /* What to write to which file under /proc/self to take on its label. NULL if it has ours. */
    const char *label_file;
    char *label;

    char *directory; /* its working directory, as it sees it */
    struct stat directory_status;

    /* Bytes of its memory, with a NUL after them. Nothing that has privileges looks at them. */
    char *environment;
    size_t environment_size;
};

/* `directory` is /proc/PID, which pins the process in case its id is used again. */
int sandbox_target_read(struct sandbox_target *target, int pid, int directory, struct error *err);
