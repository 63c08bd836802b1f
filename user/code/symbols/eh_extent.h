/* Where functions start and end according to .eh_frame, which even a stripped file keeps. */
#pragma once

#include "code/symbols/elf_file.h"

struct eh_extents;

struct eh_extents *eh_extents_new(const struct elf_file *file);
void eh_extents_free(struct eh_extents *extents);

bool eh_extents_find(const struct eh_extents *extents, uint64_t address, uint64_t *start,
                     uint64_t *size);
