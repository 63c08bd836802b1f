/* What a recording of format 1 takes for granted, and later formats spell out. */
#pragma once

#include "profile/types.h"

#define FORMAT_1_ARCHITECTURE "x86_64"

/* By the number that its samples have in `kind`. */
static const enum sample_kind format_1_kinds[] = {
    SAMPLE_USER,        SAMPLE_SYS,       SAMPLE_INTERRUPT,    SAMPLE_MINOR_FAULT,
    SAMPLE_MAJOR_FAULT, SAMPLE_WAIT_DISK, SAMPLE_WAIT_NETWORK, SAMPLE_WAIT_SLEEP,
    SAMPLE_WAIT_LOCK,   SAMPLE_WAIT_GIL,  SAMPLE_WAIT_CPU,     SAMPLE_WAIT_OTHER,
};
