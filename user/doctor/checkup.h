/* What works on this host and for one process, what does not, and the remedy. */
#pragma once

#include "broker/client.h"

enum health {
    HEALTH_OK,
    HEALTH_LIMITED, /* jitline works, but sees less */
    HEALTH_FAILED,
};

struct checkup {
    /* Gets each result as it is known. Only a result that is not OK has a remedy. */
    void (*report)(void *context, const char *topic, enum health health,
                   const struct error *finding);
    void *context;
};

/* The kernel and its settings. */
void checkup_host(const struct checkup *checkup);

/* Tries both modes on the process that is the broker's scope, without taking a sample. */
void checkup_sampling(const struct checkup *checkup, struct broker *broker, int pid);

/* The process's Python, Numba, symbols and lines. */
void checkup_process(const struct checkup *checkup, struct broker *broker, int pid);

void checkup_report(const struct checkup *checkup, const char *topic, enum health health,
                    const char *remedy, const char *format, ...)
    __attribute__((format(printf, 5, 6)));
