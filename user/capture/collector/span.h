/*
 * The part of a capture that counts. A program that profiles itself marks it in memory that it
 * shares with us, so that its waiting for the capture to start and to stop is left out.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SPAN_UNMARKED UINT64_MAX

/* On the monotonic clock. Each is SPAN_UNMARKED until that moment has come. */
struct marked_span {
    uint64_t start_ns, end_ns;
};

/* What has been marked so far. Without `marks`, everything counts. */
static inline struct marked_span span_read(const volatile struct marked_span *marks)
{
    return marks ? (struct marked_span){marks->start_ns, marks->end_ns}
                 : (struct marked_span){0, SPAN_UNMARKED};
}

/* The moment within it that is nearest to `ns`. */
static inline uint64_t span_nearest(struct marked_span span, uint64_t ns)
{
    ns = ns < span.start_ns ? span.start_ns : ns;
    return ns < span.end_ns ? ns : span.end_ns;
}

static inline bool span_holds(struct marked_span span, uint64_t ns)
{
    return span_nearest(span, ns) == ns;
}

/* How much of the time from `from_ns` to `to_ns` lies within it. */
static inline uint64_t span_overlap(struct marked_span span, uint64_t from_ns, uint64_t to_ns)
{
    return to_ns > from_ns ? span_nearest(span, to_ns) - span_nearest(span, from_ns) : 0;
}
