/* One thing to change. */
#pragma once

#include "report/reading/frames.h"

struct finding {
    const char *code; /* as JSON spells it */
    struct place place;
    const char *name, *path; /* of its function, which may have no row; the path may be NULL */
    double share;            /* from 0 to 1; the message says of what */
    double
        speedup; /* the most that the remedy could gain, by Amdahl's law; 0 if no figure applies */
    double rank; /* the speed-up, or what stands in for it */
    /* Whole sentences with the share, the remedy and the gain, but not the place. */
    char *message;
    char *cure;     /* the edit in a few words, or NULL */
    bool is_proved; /* by compiling again */
};
