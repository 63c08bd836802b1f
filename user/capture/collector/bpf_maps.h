/* Reads a whole BPF hash map in few system calls. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* With `empties`, each entry is deleted as it is read. */
void bpf_map_each(int fd, size_t key_size, size_t value_size, bool empties,
                  void (*visit)(void *context, const void *key, const void *value), void *context);
