/*
 * The stacks that own one process's memory, each with its account, and the rows that say how those
 * changed: see struct footprint_row.
 */
#pragma once

#include "capture/memory/ledger.h"
#include "capture/recorder/batch.h"

struct holdings;

/* Starts `ledger`, which must outlive the result. */
struct holdings *holdings_new(struct ledger *ledger, uint64_t count_step);
void holdings_free(struct holdings *holdings);

/* The account of a sample's stack and thread. */
struct account *holdings_account(struct holdings *holdings, const struct batch_sample *sample,
                                 const struct site *sites, bool is_in_heap);

/* Ends the ledger's step, and keeps its rows for the next flush. */
void holdings_end_step(struct holdings *holdings, uint64_t time_ns, enum process_fate fate);

/* The next step will list every account, and not only those that have changed. */
void holdings_restate(struct holdings *holdings);

/* Moves the rows to `batch`. `main_thread` is who holds the memory that is nobody's. */
void holdings_flush(struct holdings *holdings, const struct batch_sample *main_thread,
                    struct batch *batch);
