/*
 * The processes of a capture, by pid and time. It follows fork, exec and exit, so that a reused pid
 * or address never inherits old names.
 */
#pragma once

#include "process/process.h"

struct process_table;

/* With `follows_all`, children of processes not yet met are followed too. */
struct process_table *process_table_new(const struct process_context *context, bool follows_all);
void process_table_free(struct process_table *table);

/* What had `pid` at `time_ns`, or NULL. */
struct process *process_table_find(struct process_table *table, int pid, uint64_t time_ns);

/* The same for a pid that is known to be a target: one not yet met is read from /proc. */
struct process *process_table_get(struct process_table *table, int pid, uint64_t time_ns);

/*
 * Inspects a process that was sampled. If the sample's `cgroups` show that it has been moved to
 * another container, returns the process that stands for it from then on; else itself.
 */
struct process *process_table_sampled(struct process_table *table, struct process *process,
                                      const struct sample_record *sample);

/*
 * Adds a copy of its identity to an stb_ds array in order of birth, unless it has been recorded.
 * What it went on to execute is added too, even without samples, as it explains this one.
 */
void process_table_introduce(struct process_table *table, struct process *process, const char *name,
                             struct process_identity **identities);

/* The kernel's events, in order. Those of processes that are not followed are ignored. */
void process_table_forked(struct process_table *table, int parent, int child, uint64_t time_ns);
void process_table_executed(struct process_table *table, int pid, const char *name,
                            uint64_t time_ns);
void process_table_thread_exited(struct process_table *table, int pid);
void process_table_mapped(struct process_table *table, int pid, const struct mapping *mapping);

/* Some events were lost, so every process's mappings must be read again. */
void process_table_missed_events(struct process_table *table);

/* Every process, also those that have ended but are not yet swept. Free with arrfree(). */
struct process **process_table_all(struct process_table *table);

/* Frees the processes that ended before `time_ns`, after passing each to `forget`. */
void process_table_sweep(struct process_table *table, uint64_t time_ns,
                         void (*forget)(void *context, struct process *process), void *context);
