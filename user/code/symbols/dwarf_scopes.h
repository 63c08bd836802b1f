/* Which unit, function and inlined call holds an address. Each is indexed when first asked for. */
#pragma once

#include <elfutils/libdw.h>

#include "base/range_index.h"
#include "code/symbols/elf_file.h"

/* A function, or a call inlined into it. */
struct dwarf_scope {
    Dwarf_Die die;
    uint32_t parent;
    uint32_t depth; /* 0 for the function */
};

struct dwarf_function {
    Dwarf_Die die;
    struct dwarf_scope *scopes; /* the function first, and each scope before those inside it */
    struct range_index ranges;  /* values index `scopes`, so the greatest is the innermost */
};

struct dwarf_unit {
    Dwarf_Die die;
    bool indexed;
    struct dwarf_function *functions;
    struct range_index ranges; /* values index `functions` */
};

struct dwarf_scopes {
    const struct elf_file *code;
    struct dwarf_unit *units;
    struct range_index ranges; /* values index `units` */
};

/* `code` is the file that holds the machine code. */
void dwarf_scopes_init(struct dwarf_scopes *scopes, Dwarf *dwarf, const struct elf_file *code);
void dwarf_scopes_clear(struct dwarf_scopes *scopes);

/* These take the value of a range, and return its owner with its own ranges filled in. */
struct dwarf_unit *dwarf_scopes_unit(struct dwarf_scopes *scopes, uint64_t index);
struct dwarf_function *dwarf_scopes_function(struct dwarf_scopes *scopes, struct dwarf_unit *unit,
                                             uint64_t index);
