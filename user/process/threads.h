/* What /proc says of a process's threads. */
#pragma once

#include "process/process.h"

/* /proc/PID/task/TID/NAME, for the caller to free; NULL once the thread has ended. */
char *process_thread_file(struct process *process, int tid, const char *name);

/* The thread's id in its own PID namespace; 0 if it has ended. */
int process_thread_own_id(struct process *process, int tid);

/* Where the first thread's stack starts, or 0. Until an exec has ended, it is a false place. */
uint64_t process_first_sp(struct process *process);
