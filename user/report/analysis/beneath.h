/* The part of a tally that says what each line's time was spent on. */
#pragma once

#include "report/analysis/totals.h"

extern const char *const overhead_names[OVERHEAD_COUNT];

/* What is told as one figure, apart from an interrupt; OVERHEAD_COUNT if the trace is none. */
enum overhead trace_overhead(const struct trace *trace);

struct itemiser *itemiser_new(struct tally *tally);

/*
 * Adds a trace to what is beneath the tally's line number `line`, which pays for it. Returns the
 * item without its cost, and with no name if the time is the line's own.
 */
struct beneath itemiser_add(struct itemiser *itemiser, const struct trace *trace, uint32_t line);

/* Adds a trace to the line at its `leading_depth`. */
void itemiser_add_lead(struct itemiser *itemiser, const struct trace *trace, uint32_t line);

/* Gives the lines their items, before they are sorted, and frees the itemiser. */
void itemiser_finish(struct itemiser *itemiser);

/* OVERHEAD_COUNT for PHASE_WORK. */
enum overhead phase_overhead(enum phase phase);
