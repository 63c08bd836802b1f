/* The kernel's function names. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct kallsyms;

/* Reads and closes `fd`, an open /proc/kallsyms. Fails if the kernel hides the addresses. */
struct kallsyms *kallsyms_read(int fd, struct error *err);
void kallsyms_free(struct kallsyms *symbols);

/* The function that holds `address`, and where it starts; or NULL. */
const char *kallsyms_find(const struct kallsyms *symbols, uint64_t address, uint64_t *start);
