/* Keeps a sampling event on each CPU that is on line, as CPUs come and go. */
#pragma once

#include "broker/client.h"
#include "capture/collector/events.h"

struct cpus;

/* 0 for faults that are not sampled. */
struct fault_periods {
    unsigned minor, major;
};

struct cpus *cpus_new(struct broker *broker, struct events *events, unsigned hz,
                      struct fault_periods faults);
void cpus_free(struct cpus *cpus);

/* Starts an event on each CPU that has none running. Returns how many it started, or -1. */
int cpus_sample(struct cpus *cpus, struct error *err);

/* A resting event does not interrupt its CPU, but still reports on processes. */
void cpus_set_resting(struct cpus *cpus, bool resting);

/* The numbers in a list such as "0-3,8". Free with arrfree(). */
int *cpus_parse_list(const char *list);
