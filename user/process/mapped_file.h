/* Opens the very file that a process mapped, whatever has since happened at its path. */
#pragma once

#include "process/process.h"

/* A descriptor, or -1. `*name` is set to the part of the mapping's path that the process sees. */
int mapped_file_open(const struct process *process, const struct mapping *mapping,
                     const char **name);

/* Opens the mapping's module if that has not been done. NULL for an anonymous mapping. */
struct module *process_open_mapping(struct process *process, struct mapping *mapping);
