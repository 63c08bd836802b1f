/* Who this process acts as, and what it may do. */
#pragma once

#include <stdbool.h>

/* Under sudo, becomes the user who invoked it, for good. Otherwise does nothing. */
void privileges_become_invoker(void);

/* Gives up every capability, and the means to regain one. Call it before starting threads. */
void privileges_drop(void);

/* Whether a CAP_ constant is in the effective set. */
bool privileges_have(int capability);

/* Takes one out of the effective set, or puts it back if it is permitted. */
void privileges_use(int capability, bool is_used);

/* The name of the first capability that BPF mode needs and this process lacks, or NULL. */
const char *privileges_missing_for_bpf(void);
