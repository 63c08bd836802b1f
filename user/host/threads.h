/* What /proc says of threads, and what `jitline dump` tells of each beside its stack. */
#pragma once

#include <stdbool.h>

#include "thread_records.h"
#include "wait_cause.h"

/*
 * Fills in a record, apart from its ids, from the texts of a thread's status and syscall files.
 * Either may be NULL. False if there is no status.
 */
bool thread_record_parse(const char *status, const char *syscall, struct thread_record *record);

/* It owns its strings. All but `name` and `command` may be NULL. */
struct thread_status {
    int pid, tid;
    char *name; /* the kernel's */
    char *command, *container;
    enum thread_state state;
    enum wait_cause cause; /* if it waits */
    char *system_call;
    char *kernel_function; /* where it waits, if no signal can reach it there */
    bool lacks_native_frames;
};

/* Frees an stb_ds array of them. */
void thread_statuses_free(struct thread_status *statuses);
