/* The part of a tally that is by thread, process and container. */
#pragma once

#include "report/analysis/totals.h"

/* An stb_ds array of empty tallies, indexed by id. */
struct owner_tally *owners_new(size_t count);

void owners_add(struct owner_tally *sum, const struct owner_tally *part);

/* For qsort(): the most CPU time first, then the longest waits. */
int owners_compare(const void *left, const void *right);

/* Sorts an stb_ds array, and drops from it those that cost nothing. */
void owners_rank(struct owner_tally *owners);

/* Fills in the processes and containers from the threads, then ranks all three. */
void owners_sum(struct tally *tally);

/* How long the tally's threads lasted, at most its wall time. */
uint64_t owners_span_ns(const struct tally *tally);
