#include "capture/calls/watch.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/containers.h"

#define ROW_NS NS_PER_S
#define UNTIMED_ROW_NS (4 * NS_PER_S)
#define SHORTEST_TURN_NS (300 * NS_PER_MS)
#define LONGEST_EMPTY_TURN_NS (700 * NS_PER_MS)
#define TELLING_TURN_NS (10 * NS_PER_MS) /* enough samples to tell whether calls come in bursts */
#define FEWEST_HITS 13
#define INNERMOST_WEIGHT 4
#define MOST_FAILURES 8
#define ARMING_HITS 3 /* what setting and removing a breakpoint costs the target */

static void end_row(struct watch *watch, uint64_t now_ns)
{
    struct call_row row = timer_take_row(&watch->timer);
    row.location = watch->location;
    row.hit_cost_ns = watch->hit_cost_ns;
    if (row.ns || row.calls)
        arrput(watch->rows, row);
    watch->has_timed |= row.calls && !call_row_is_tiny(&row);
    if (row.clock_ns && row.calls)
        watch->cycle_ns = row.clock_ns / row.calls;
    watch->row_started_ns = now_ns;
}

/* Many short turns tell more than a few long ones. */
static unsigned choose_hits(const struct watch *watch, double spare_hits)
{
    if (spare_hits >= MOST_HITS)
        return MOST_HITS;
    uint64_t hits = watch->cycle_ns && !watch->failures ? TELLING_TURN_NS / watch->cycle_ns : 0;
    return (unsigned)MIN(MAX(hits, FEWEST_HITS), MOST_HITS);
}

bool watch_arm(struct watch *watch, struct broker *broker, int tid, uint64_t hit_cost_ns,
               double spare_hits)
{
    watch->allowed_hits = choose_hits(watch, spare_hits);
    watch->breakpoint = breakpoint_set(broker, tid, watch->place, watch->allowed_hits);
    watch->armed_ns = watch->row_started_ns = monotonic_ns();
    watch->hit_cost_ns = hit_cost_ns;
    watch->has_timed = watch->is_innermost = false;
    watch->untimed_weight = 0;
    if (!watch->breakpoint)
        watch->failures = MIN(watch->failures + 1, MOST_FAILURES);
    return watch->breakpoint;
}

unsigned watch_disarm(struct watch *watch)
{
    timer_stop(&watch->timer);
    end_row(watch, monotonic_ns());
    if (!watch->breakpoint)
        return 0;
    watch->last_hits = breakpoint_hits(watch->breakpoint);
    watch->failures = watch->has_timed ? 0 : MIN(watch->failures + 1, MOST_FAILURES);
    unsigned left = breakpoint_remove(watch->breakpoint);
    watch->breakpoint = NULL;
    return left + ARMING_HITS;
}

/* Rows and turns end at edges. To end them at a set time would drop long calls the most often. */
static unsigned pass_edge(struct watch *watch, uint64_t time_ns, bool is_contested)
{
    bool has_calls = watch->timer.row.calls;
    if (breakpoint_hits(watch->breakpoint) == watch->allowed_hits ||
        (is_contested && has_calls && time_ns > watch->armed_ns + SHORTEST_TURN_NS))
        return watch_disarm(watch);
    if (has_calls && time_ns > watch->row_started_ns + ROW_NS)
        end_row(watch, time_ns);
    return 0;
}

unsigned watch_add_sample(struct watch *watch, struct watched_sample sample)
{
    unsigned hits = 0;
    struct hit hit;
    while (watch->breakpoint && breakpoint_next_hit(watch->breakpoint, sample.time_ns, &hit)) {
        timer_add_hit(&watch->timer, hit);
        hits += 1 + pass_edge(watch, hit.time_ns, sample.is_contested);
    }
    bool is_armed = watch->breakpoint && sample.time_ns > watch->armed_ns;
    timer_add_sample(&watch->timer, sample.time_ns, sample.period_ns, sample.is_inside, is_armed);
    if (is_armed && !sample.is_inside)
        hits += pass_edge(watch, sample.time_ns, sample.is_contested);
    if (!watch->breakpoint && sample.is_inside) {
        watch->untimed_weight += sample.is_innermost ? INNERMOST_WEIGHT : 1;
        watch->is_innermost |= sample.is_innermost;
    }
    if (watch->breakpoint && sample.is_contested && !breakpoint_hits(watch->breakpoint) &&
        sample.time_ns > watch->armed_ns + LONGEST_EMPTY_TURN_NS)
        hits += watch_disarm(watch);
    if (!watch->timer.row.calls && sample.time_ns > watch->row_started_ns + UNTIMED_ROW_NS)
        end_row(watch, sample.time_ns);
    return hits;
}

void watch_end_interval(struct watch *watch, uint64_t now_ns)
{
    bool is_between_turns = !watch->breakpoint && watch->cycle_ns && !watch->failures;
    if (is_between_turns || now_ns > watch->timer.last_inside_ns + ROW_NS)
        end_row(watch, now_ns);
}

uint64_t watch_urgency(const struct watch *watch, uint64_t now_ns)
{
    /* One that failed must first gather 256 samples, and twice as many after each failure. */
    uint64_t due = watch->failures ? 128ULL * INNERMOST_WEIGHT << watch->failures : 0;
    if (watch->breakpoint || watch->untimed_weight <= due)
        return 0;
    return (now_ns - watch->armed_ns) * (watch->is_innermost ? INNERMOST_WEIGHT : 1);
}
