/*
 * Blocked time: when some threads live, and none of them runs or is ready to.
 *
 * Each process has a clock that runs while it is blocked, and so have all the targets together.
 * Any CPU may start or stop one, so every change is one atomic addition, and their order does not
 * matter: starting subtracts the time and stopping adds it.
 *
 *   members  | how many live (32 bits)      | how many of them are runnable (32 bits) |
 *   time     | stops less starts, in ns (56 bits)        | 1 while it runs (8 bits)   |
 */
#pragma once

#include <linux/types.h>

#define ALL_TARGETS 0 /* in place of a pid. The members of this clock are processes */

#define MEMBER_ALIVE (1ULL << 32)
#define MEMBER_RUNNABLE 1ULL
#define CLOCK_TIME_SHIFT 8

struct blocked_clock {
    __u64 members;
    __u64 time;
    __u64 misses; /* counts up whenever a thread is met that there is no room to follow */
};

/* A process's clock as it calls exec, or as its last thread ends and the clock leaves the map. */
struct blocked_clock_record {
    __u8 type;
    __u8 is_last;
    __u8 padding[2];
    __u32 pid;
    __u64 time_ns;
    struct blocked_clock clock;
};

/* For how long it had run by `now_ns`. */
static inline __s64 blocked_clock_read(const struct blocked_clock *clock, __u64 now_ns)
{
    __s8 running = (__s8)clock->time;
    return (__s64)(clock->time + ((now_ns << CLOCK_TIME_SHIFT) - 1) * (__u64)running) >>
           CLOCK_TIME_SHIFT;
}
