/*
 * Times one function on one thread, from that thread's samples and a breakpoint's hits.
 *
 * Only whole calls are timed, so timing runs from one *edge* to another: a hit, or a sample that
 * finds the thread outside the function. What follows the last edge is held back until the next.
 *
 *     samples   f f f . . f f f f f f f f . . f f f f f      f: inside    .: outside
 *     hits          ^    |       |           |
 *                   set  '---- timed ------' '- held back
 */
#pragma once

#include "capture/calls/breakpoint.h"
#include "profile/types.h"

/* A zeroed struct has seen nothing. The row's times are those of the monotonic clock. */
struct call_timer {
    struct call_row row;
    bool has_edge, has_hit, was_inside;
    uint64_t first_clock_ns, last_clock_ns; /* at the row's first hit, and at the latest */
    uint64_t last_inside_ns;
    uint64_t away_ns; /* sampled since then; it counts only if the function soon runs again */
    struct {
        uint64_t calls, ns, stretches, first_ns;
    } held;
};

/* Give events in order of time. A sample stands for `period_ns`. */
void timer_add_sample(struct call_timer *timer, uint64_t time_ns, uint64_t period_ns,
                      bool is_inside, bool is_armed);
void timer_add_hit(struct call_timer *timer, struct hit hit);

/* The breakpoint is gone, so the call under way cannot be timed. */
void timer_stop(struct call_timer *timer);

/* All up to the last edge. A new row starts there. */
struct call_row timer_take_row(struct call_timer *timer);
