/* What a sample can measure. A recording lists its kinds by name, so their numbers may change. */
#pragma once

#include <stdbool.h>

#include "wait_cause.h"

enum sample_kind {
    SAMPLE_USER,
    SAMPLE_SYS,
    SAMPLE_INTERRUPT, /* sys time that the interrupted line did not cause */
    SAMPLE_MINOR_FAULT,
    SAMPLE_MAJOR_FAULT,
    SAMPLE_WAIT_DISK,
    SAMPLE_WAIT_NETWORK,
    SAMPLE_WAIT_SLEEP,
    SAMPLE_WAIT_LOCK,
    SAMPLE_WAIT_GIL,
    SAMPLE_WAIT_CPU,
    SAMPLE_WAIT_OTHER,

    /* Special cases of the causes above. */
    SAMPLE_WAIT_TIMED_LOCK, /* it has a timeout, so it ends even if nobody releases the lock */
    SAMPLE_WAIT_STOPPED,    /* by a signal or a tracer, or frozen with its cgroup */
    STORED_KIND_COUNT,

    /* Stands for a holder of memory, whose rows are in a table of their own. */
    SAMPLE_HELD = STORED_KIND_COUNT,
    SAMPLE_KIND_COUNT,
};

enum sample_class {
    CLASS_CPU,
    CLASS_WAIT,
    CLASS_EVENT,
    CLASS_BYTES,
    SAMPLE_CLASS_COUNT,
};

extern const struct sample_class_words {
    const char *name, *unit;
} sample_classes[SAMPLE_CLASS_COUNT];

extern const struct sample_kind_facts {
    const char *name;
    enum sample_class class;
    enum wait_cause cause; /* of a wait */
} sample_kinds[SAMPLE_KIND_COUNT];

static inline bool sample_is_cpu(enum sample_kind kind)
{
    return sample_kinds[kind].class == CLASS_CPU;
}

static inline bool sample_is_wait(enum sample_kind kind)
{
    return sample_kinds[kind].class == CLASS_WAIT;
}

/* The general kind for that cause. */
enum sample_kind sample_kind_of_wait(enum wait_cause cause);

/*
 * The kind that a recording means by these words. A wait that only a later jitline has a name for
 * is SAMPLE_WAIT_OTHER. Anything else that is unknown is SAMPLE_KIND_COUNT.
 */
enum sample_kind sample_kind_named(const char *name, const char *class, const char *unit);
