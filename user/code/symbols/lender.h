/*
 * Finds a line for an instruction that has none. It is that of code which runs whenever the
 * instruction does: in its own basic block, or else the test of a loop around it. What precedes the
 * block in memory may never have run.
 */
#pragma once

#include "code/machine/blocks.h"
#include "code/symbols/dwarf_rows.h"
#include "code/symbols/dwarf_scopes.h"

struct borrower {
    uint64_t address;
    struct dwarf_rows table;
    const struct dwarf_function *function;
    const struct block *blocks; /* the function's */
};

struct lender {
    struct dwarf_scope *call; /* an inlined call, which lends the line that makes it; or NULL */
    size_t row;               /* otherwise */
};

/* Finds a line of the function's scope `scope`. */
bool lender_find(const struct borrower *borrower, uint32_t scope, struct lender *lender);

/*
 * The innermost scope that the instruction is known to be in. A scope's range also covers any
 * block without lines that happens to lie between two of its own.
 */
uint32_t lender_certain_scope(const struct borrower *borrower, uint32_t scope);
