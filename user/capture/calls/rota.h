/* Gives out turns at the breakpoints, and keeps each process within its budget. */
#pragma once

#include "capture/calls/watch.h"
#include "profile/writer.h"

#define SWITCHES_IN_A_HIT 8 /* by what a breakpoint adds to each */

struct counted_process {
    double credit_ns;
    struct heat heat;
    uint64_t seen_ns;
};

struct counted_thread {
    struct counted_process *process;
    int tid;
    uint32_t id; /* in the recording */
    struct watch *watches;
    uint64_t seen_ns, switches;
    uint64_t recent_samples, recent_switches; /* since breakpoints were last moved */
    bool is_contested;
};

struct rota {
    struct broker *broker;
    struct writer *writer; /* for a note */
    int64_t hit_cost_ns;   /* -1 if there are no breakpoints */
    uint64_t cost_read_ns, moved_ns;
};

/* Adds what the process has earned by running for that long. */
void rota_credit(const struct rota *rota, struct counted_process *process, uint64_t ran_ns);
void rota_charge(const struct rota *rota, struct counted_process *process, double hits);

/* `threads` is an stb_ds array of all. */
void rota_move_breakpoints(struct rota *rota, struct counted_thread **threads);
