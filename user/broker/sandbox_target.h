/* What the sandbox takes from its target. Nothing is freed: it lasts as long as the keeper. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "base/error.h"
#include "process/procfs.h"

struct sandbox_target {
    struct credentials user;
    int root, mount_namespace;
    int user_namespace, host_name_namespace; /* -1 where they are ours */
    bool is_rootless; /* we are its user already, and have a copy of its mounts */

    /* What to write to which file under /proc/self to take on its label. NULL if it has ours. */
    const char *label_file;
    char *label;

    /* Paths are as the target sees them. Those that it may have overwritten are only hints. */
    char directory[PATH_MAX], program[PATH_MAX], executed_name[PATH_MAX];
    struct stat directory_status, program_status;
    char *first_word;
    char **environment; /* an stb_ds array */
};

/* `directory` is /proc/PID, which pins the process in case its id is used again. */
int sandbox_target_read(struct sandbox_target *target, int pid, int directory, struct error *err);

/*
 * The path that the target's program was started by, which is how Python finds its virtual
 * environment. Call it in the target's root and working directory, as its user.
 */
char *sandbox_target_interpreter(const struct sandbox_target *target);

/* The strings in [start, end), as an stb_ds array. `*end` must be a NUL. */
char **sandbox_split_words(char *start, const char *end);
