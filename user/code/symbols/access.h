/* How code/ reaches a target's memory and files: through callbacks that process/ provides. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct memory_reader {
    /* Reads all `size` bytes, or returns false. */
    bool (*read)(void *context, uint64_t address, void *buffer, size_t size);
    void *context;
};

struct file_opener {
    /* A descriptor of a regular file, inside the target's root and with its user's rights, or -1.
     */
    int (*open)(void *context, const char *path);
    void *context;
};
