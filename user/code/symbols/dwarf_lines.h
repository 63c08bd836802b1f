/* Source lines and inlined calls from DWARF. object.h describes the results. */
#pragma once

#include <elfutils/libdw.h>

#include "code/symbols/elf_file.h"
#include "code/symbols/symbol.h"

struct dwarf_lines;

/* `code` is the file that holds the machine code. It and `dwarf` must outlive the result. */
struct dwarf_lines *dwarf_lines_new(Dwarf *dwarf, const struct elf_file *code);
void dwarf_lines_free(struct dwarf_lines *lines);

size_t dwarf_lines_frames(struct dwarf_lines *lines, uint64_t address, struct object_frame *frames,
                          size_t limit);
uint64_t *dwarf_lines_boundaries(struct dwarf_lines *lines, uint64_t start, uint64_t end);
