/* What every protocol does first: strips a recording, and sorts its samples by their labels. */
#pragma once

#include "report/export/pprof.h"

/* Cautious enough for Pyroscope's defaults, which also takes OTLP. */
enum {
    SAMPLES_IN_A_PROFILE = 8000, /* it refuses more than 16,000 */
    INFLATED_BYTES = 1 << 20,    /* of a request: more than 2 MB always gets "too many requests" */
};

/* Where a process ran. Each is "" where there is none. */
struct origin {
    const char *service, *program, *stable_container; /* these survive a restart */
    const struct container_row *container;
};

struct service {
    struct pprof_label *labels; /* no two services have the same */
    struct sample *samples;
};

struct labeller {
    const struct pprof_label *given; /* an stb_ds array: these replace the protocol's own */
    /* Calls service_label() for each label of the protocol's. */
    void (*label)(struct profile *profile, const struct origin *origin, struct service *service);
    bool with_waits;
};

/* The first value for a key stands, and "" is none. The profile keeps it, as plain text. */
void service_label(struct profile *profile, struct service *service, const char *key,
                   const char *value);

/*
 * An stb_ds array, for services_free(). Leaves the profile with no arguments, names of threads,
 * containers or notes, and with a program's name for each command.
 */
struct service *services_divide(struct profile *profile, const struct labeller *labeller);
void services_free(struct service *all);

/* Makes these the profile's only samples. */
void service_select(struct profile *profile, const struct service *service, size_t first,
                    size_t end);
