/* The loops of a function, found from its flow of control: a jump backwards need not be one. */
#pragma once

#include "code/machine/flow.h"

struct loop_place {
    bool is_head;      /* a loop starts each turn here */
    int32_t enclosing; /* the head of the innermost loop around it, not its own; or FLOW_NONE */
};

/* A place for each of the steps, for the caller to free. */
struct loop_place *loops_find(const struct flow_step *steps);
