/* An ELF object that a JIT registered: its sections have live addresses, its contents do not. */
#pragma once

#include <stddef.h>

#include "base/error.h"

/*
 * Applies the relocations of .eh_frame and .debug_* in place, so that libdw reads live addresses
 * from a plain elf_memory() handle. Code and data stay as they were registered.
 */
int jit_image_relocate(void *image, size_t size, struct error *err);
