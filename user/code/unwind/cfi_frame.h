/* One frame of a stack that is being unwound in user space. */
#pragma once

#include "unwind_rules.h"

struct cfi_frame {
    struct registers registers;
    uint32_t known; /* a bit for each register whose value could be worked out */
    bool exact;     /* the instruction pointer is not a return address */
};
