/* Evaluates the DWARF expressions of unwind rules, which libdw decodes but does not run. */
#pragma once

#include <elfutils/libdw.h>

#include "code/symbols/access.h"
#include "code/unwind/cfi_frame.h"

struct cfi_context {
    const struct cfi_frame *frame;
    const struct memory_reader *stack;
    uint64_t cfa;
};

/* With `is_location`, the expression says where the value is. False if it cannot be worked out. */
bool cfi_evaluate(const Dwarf_Op *operations, size_t count, bool is_location,
                  const struct cfi_context *context, uint64_t *value);
