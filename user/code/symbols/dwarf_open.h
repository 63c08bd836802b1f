/* Starts libdw on a file, such that it opens no other file and unpacks only what we read. */
#pragma once

#include <elfutils/libdw.h>

#include "code/symbols/elf_file.h"

bool dwarf_is_in(const struct elf_file *file);

/* NULL if there is no usable DWARF. Look for the file's dwz partner first: this hides the link. */
Dwarf *dwarf_open(const struct elf_file *file);
