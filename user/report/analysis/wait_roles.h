/* Tells the waits that hold a program up from those of threads that have no work. */
#pragma once

#include "report/analysis/source_text.h"
#include "report/analysis/traces.h"
#include "report/reading/wait_sites.h"

enum wait_role {
    WAIT_HOLDS,   /* its cause is what it seems: a sleep is a sleep, and a lock is a lock */
    WAIT_UNCLEAR, /* it may hold the program up, but we cannot say for what */
    WAIT_HANDOFF, /* the user's code waits for another thread or process */

    /* The rest are idle. */
    WAIT_SERVING, /* the program waits for requests or events */
    WAIT_JOBLESS, /* a worker process waits for a job */
    WAIT_PARKED,  /* a thread of a pool or runtime, or a launcher */
};

static inline bool role_is_idle(enum wait_role role)
{
    return role >= WAIT_SERVING;
}

/* What one trace says of its waits, whichever thread's they are. */
struct wait_context {
    enum awaited awaited;
    bool in_users_code; /* the stack has code of the project's that its user can read */
    bool in_package;    /* which waits inside a package */
    bool has_project;
    bool in_job;     /* that a pool of threads was given */
    bool in_runtime; /* a threading layer, between two loops */
};

struct wait_roles *wait_roles_new(const struct profile *profile, struct source_texts *texts);
void wait_roles_free(struct wait_roles *roles);

struct wait_context wait_context_of(struct wait_roles *roles, const struct trace *trace);

/* `sample` is one of the trace's waits. */
enum wait_role wait_role_of(struct wait_roles *roles, const struct wait_context *context,
                            const struct sample_row *sample);

static inline bool thread_is_main(const struct profile *profile, uint32_t thread)
{
    const struct thread_row *row = &profile->threads[thread];
    return row->tid == profile->processes[row->process].pid;
}
