/* Finds the files that hold an object's debug information, and checks that they are its own. */
#pragma once

#include "code/symbols/access.h"
#include "code/symbols/elf_file.h"

/* By build id, by .gnu_debuglink, then from debug_servers.h; or NULL. Free `*found_path`. */
struct elf_file *debug_file_find(const struct elf_file *file, const char *path,
                                 const struct file_opener *opener, char **found_path);

/* The file that dwz moved shared DWARF into, by .gnu_debugaltlink; or NULL. */
struct elf_file *debug_file_find_shared(const struct elf_file *file, const char *path,
                                        const struct file_opener *opener);

/* In hexadecimal, for the caller to free. NULL if no real build id has that size. */
char *build_id_text(const uint8_t *id, size_t size);
