/* Turns the kernel's records of waits into samples: see wait_records.h. */
#pragma once

#include "capture/collector/span.h"
#include "capture/recorder/batch.h"
#include "wait_records.h"

struct waits;

/* A stack that a wait is charged to. */
struct wait_stack {
    struct batch_sample sample; /* all but its kind, amounts and first site */
    const struct site *sites;
    bool is_partial; /* unwinding it again may give more, which is done if the wait is long */
};

struct waits_source {
    int waiters_fd;
    const volatile struct marked_span *marks; /* may be NULL */

    /* Unwinds a thread that is blocked. The stack stays valid until the next call. */
    bool (*unwind)(void *context, const struct waiter *waiter, struct wait_stack *stack);
    void *context;
};

struct waits *waits_new(const struct waits_source *source);
void waits_free(struct waits *waits);

/* The ring buffer's records. A wait starts at its sample's time. */
void waits_started(struct waits *waits, const struct wait_stack *stack, int cause);
void waits_ended(struct waits *waits, const struct wait_end_record *record);
void waits_thread_exited(struct waits *waits, const struct waiter *waiter);

/* Finds the stacks of long waits that the kernel did not unwind. Returns when to call again. */
uint64_t waits_poll(struct waits *waits);

/* Adds all the waiting up to `now_ns` to `batch`. Every record until then must have been read. */
void waits_flush(struct waits *waits, struct batch *batch, uint64_t now_ns);
