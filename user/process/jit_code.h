/* The code that a process's JITs made: from the GDB JIT interface, a jitdump or a perf map. */
#pragma once

#include "process/process.h"

struct jit_code;

/* What a forked child starts with. Both accept NULL. */
struct jit_code *jit_code_inherit(const struct jit_code *parent);
void jit_code_free(struct jit_code *jit);

/* What was at `address`, in anonymous memory, at `time_ns`. */
struct site jit_code_locate(struct process *process, uint64_t address, uint64_t time_ns);

/*
 * For an address that jit_code_locate() has no name for: a site that stands for it, as the JIT may
 * write its perf map only as it exits. It has no module if there is no such hope, or too many wait.
 */
struct site jit_code_await_name(struct process *process, uint64_t address, uint64_t time_ns);

struct late_name {
    struct site unnamed, named;
};

/* Call it once an interval. Appends those that a new perf map has named. */
void jit_code_name_late(struct process *process, struct late_name **names);

/* A JIT may have put new code where old code was. */
void jit_code_mapping_added(struct process *process, uint64_t start, uint64_t end);

/*
 * Reads what was added to the perf map. Its lines carry no time, so the time at which one is read
 * says when a reused address changed hands: call often. Likewise for jitdumps. Returns false
 * if there is neither.
 */
bool jit_code_follow_perf_map(struct process *process);

/* The process's list of JIT objects, up to date. NULL if it has none. */
struct gdb_jit *jit_code_list(struct process *process);

/* The module of one of that list's entries, which the process keeps; NULL if it has gone. */
struct module *jit_code_load(struct process *process, const struct gdb_jit_entry *entry);
