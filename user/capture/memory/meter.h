/* Keeps a ledger for each target, and adds its rows to the batches: see memory_records.h. */
#pragma once

#include "capture/recorder/batch.h"
#include "process/table.h"

struct memory_meter;

/* The arguments must outlive it. */
struct memory_meter *memory_meter_new(struct process_table *processes, const struct scope *scope);
void memory_meter_free(struct memory_meter *meter);

/* `owner` is the sample that the record refers to, with its `sites`; or NULL. */
void memory_meter_take(struct memory_meter *meter, const struct memory_record *record,
                       const struct batch_sample *owner, const struct site *sites);

/*
 * Checks ledgers against their processes, if it is time to. What that finds counts only with the
 * second call, once the records up to now have been taken: a process may have been about to exit.
 */
void memory_meter_probe(struct memory_meter *meter);
void memory_meter_correct(struct memory_meter *meter);

/* Ends the interval at `end_ns`. */
void memory_meter_flush(struct memory_meter *meter, struct batch *batch, uint64_t end_ns);

/* The next batch goes to another recording, and so must tell everything again. */
void memory_meter_restate(struct memory_meter *meter);

/* Call it before the process is freed. */
void memory_meter_forget(struct memory_meter *meter, const struct process *process);
