/*
 * Chooses the timers that take the samples. Those of the CPUs are right for any target, but they
 * interrupt every other process too. So a target that is calm gets one on each thread instead.
 */
#pragma once

#include "broker/client.h"
#include "capture/collector/cpus.h"
#include "capture/collector/sampler.h"

struct timers;

struct timers_options {
    struct broker *broker;
    struct events *events;
    struct sampler *sampler;
    int threads_link;
    unsigned hz;
    struct fault_periods faults;
    bool may_follow; /* use the threads' own timers at all */
};

/* Starts the CPUs' timers. What `options` points to must outlive it. */
struct timers *timers_start(const struct timers_options *options, struct error *err);
void timers_free(struct timers *timers);

/* Call it whenever the sampler wakes us. Returns how long it may be until the next call. */
uint64_t timers_review(struct timers *timers);

/* Whether a CPU has come on line, and so has run unwatched. */
bool timers_meet_new_cpus(struct timers *timers);
