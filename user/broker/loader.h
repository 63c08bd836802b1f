/* Loads the BPF program and attaches it. Nothing is pinned: it all goes with the descriptors. */
#pragma once

#include "broker/protocol.h"

struct loader;

/* `maps` gets descriptors of its own, in the order of enum sampler_map. */
struct loader *loader_load(const struct scope *scope, bool with_waits, struct descriptors *maps,
                           struct error *err);
void loader_free(struct loader *loader);

/* For SCOPE_PROCESSES: whether `pid` is a chosen process or descends from one. */
bool loader_is_target(const struct loader *loader, int pid);

int loader_sample_cpu(struct loader *loader, int cpu, enum sampled_event event, uint64_t period,
                      struct error *err);
