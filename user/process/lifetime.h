/* What its start, fork, exec, mmap and end do to a process and to the code that its JITs made. */
#pragma once

#include "process/process.h"

struct process *process_new(const struct process_context *context, int pid, uint32_t serial);
void process_free(struct process *process);

/* Gives a new process what fork, or with `is_exec` exec, leaves it of `parent`. */
void process_inherit(struct process *process, struct process *parent, bool is_exec);

void process_add_mapping(struct process *process, const struct mapping *mapping);
