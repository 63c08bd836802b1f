/* One function on one thread: when its breakpoint comes and goes, and when its rows end. */
#pragma once

#include "capture/calls/heat.h"
#include "capture/calls/timer.h"

struct watch {
    struct function_key key;
    uint64_t prologue_end; /* a live address; see flow_find_prologue_end() */
    uint32_t location;
    uint64_t place; /* of its next or present breakpoint; 0 if there is no harmless one */
    struct call_timer timer;
    struct breakpoint *breakpoint; /* NULL while it waits for its turn */
    uint64_t armed_ns, row_started_ns;
    uint64_t hit_cost_ns;
    uint64_t untimed_weight; /* grows with its samples while it waits */
    uint64_t cycle_ns;       /* the thread's CPU time from call to call; 0 if unknown */
    unsigned allowed_hits;   /* in this turn */
    unsigned last_hits;      /* in its last turn */
    bool is_innermost;       /* it has been so while it waits */
    unsigned failures;       /* turns in a row that timed nothing, or only tiny calls */
    bool has_timed;          /* in this turn */
    struct call_row *rows;   /* finished, as a growing array for the caller to empty */
};

/* False if the breakpoint cannot be set. `spare_hits` is what the budget has to spare. */
bool watch_arm(struct watch *watch, struct broker *broker, int tid, uint64_t hit_cost_ns,
               double spare_hits);

struct watched_sample {
    uint64_t time_ns, period_ns;
    bool is_inside, is_innermost;
    bool is_contested; /* another function waits for a register */
};

/* These two return the cost to the target that they learnt of, in hits. */
unsigned watch_add_sample(struct watch *watch, struct watched_sample sample);
unsigned watch_disarm(struct watch *watch);

/* An interval has ended. So does the row, unless that would cut a turn short or is of no use. */
void watch_end_interval(struct watch *watch, uint64_t now_ns);

/* How much it deserves a turn; 0 for not at all. */
uint64_t watch_urgency(const struct watch *watch, uint64_t now_ns);
