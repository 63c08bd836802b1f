#include "capture/calls/timer.h"

#include <sys/param.h>

#include "base/clock.h"

#define LONGEST_PAUSE_NS NS_PER_S

static void add_inside(struct call_row *row, uint64_t first_ns, uint64_t last_ns, uint64_t ns)
{
    if (!ns)
        return;
    if (!row->ns)
        row->first_ns = (int64_t)first_ns;
    row->last_ns = (int64_t)last_ns;
    row->ns += ns;
    row->thread_ns += ns;
}

static void release_held(struct call_timer *timer, bool is_timed)
{
    struct call_row *row = &timer->row;
    add_inside(row, timer->held.first_ns, timer->last_inside_ns, timer->held.ns);
    if (is_timed) {
        row->calls += timer->held.calls;
        row->timed_ns += timer->held.ns;
        row->timed_thread_ns += timer->held.ns;
        row->stretches += timer->held.stretches;
    }
    timer->held = (typeof(timer->held)){0};
    timer->has_edge = is_timed;
}

static void come_back(struct call_timer *timer, uint64_t time_ns)
{
    if (timer->last_inside_ns && time_ns < timer->last_inside_ns + LONGEST_PAUSE_NS)
        timer->row.thread_ns += timer->away_ns;
    timer->away_ns = 0;
}

void timer_add_sample(struct call_timer *timer, uint64_t time_ns, uint64_t period_ns,
                      bool is_inside, bool is_armed)
{
    struct call_row *row = &timer->row;
    if (is_inside) {
        come_back(timer, time_ns);
        if (timer->last_inside_ns && time_ns > timer->last_inside_ns)
            row->pause_ns = MAX(row->pause_ns, time_ns - timer->last_inside_ns);
        timer->last_inside_ns = time_ns;
        if (timer->has_edge) {
            timer->held.first_ns = timer->held.first_ns ?: time_ns;
            timer->held.ns += period_ns;
            timer->held.stretches += !timer->was_inside;
        } else {
            add_inside(row, time_ns, time_ns, period_ns);
        }
    } else {
        if (is_armed) {
            release_held(timer, true);
            row->clock_ns = 0; /* it is read only at hits */
        }
        *(timer->has_hit ? &row->thread_ns : &timer->away_ns) += period_ns;
        row->timed_thread_ns += timer->has_hit ? period_ns : 0;
    }
    timer->was_inside = is_inside;
}

void timer_add_hit(struct call_timer *timer, struct hit hit)
{
    come_back(timer, hit.time_ns);
    uint64_t gap_ns = hit.clock_ns - timer->last_clock_ns;
    if (timer->has_hit) {
        timer->row.gap_ns = MAX(timer->row.gap_ns, gap_ns);
    } else {
        timer->row.lead_ns = gap_ns;
        timer->first_clock_ns = hit.clock_ns;
    }
    release_held(timer, true);
    timer->has_hit = true;
    timer->row.clock_ns = hit.clock_ns - timer->first_clock_ns;
    timer->held.calls = 1;
    timer->last_clock_ns = hit.clock_ns;
}

void timer_stop(struct call_timer *timer)
{
    release_held(timer, false);
    timer->has_hit = false;
    timer->last_clock_ns = 0;
}

struct call_row timer_take_row(struct call_timer *timer)
{
    struct call_row row = timer->row;
    timer->row = (struct call_row){0};
    timer->has_hit = timer->held.calls;
    timer->first_clock_ns = timer->last_clock_ns;
    return row;
}
