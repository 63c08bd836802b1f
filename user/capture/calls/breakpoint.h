/* A hardware breakpoint on one thread, which the kernel turns off after a set number of hits. */
#pragma once

#include "broker/client.h"

#define MOST_HITS 49

struct breakpoint;

struct hit {
    uint64_t time_ns;
    uint64_t clock_ns; /* how long the thread has run since the breakpoint was set */
};

/* NULL if the thread has ended or has no free debug register. */
struct breakpoint *breakpoint_set(struct broker *broker, int tid, uint64_t address, unsigned hits);

/* Takes the next hit, if there was one by `until_ns`. */
bool breakpoint_next_hit(struct breakpoint *breakpoint, uint64_t until_ns, struct hit *hit);

/* How many have been taken. */
unsigned breakpoint_hits(const struct breakpoint *breakpoint);

/* Returns how many hits were left untaken. */
unsigned breakpoint_remove(struct breakpoint *breakpoint);
