/*
 * Gets lines for Numba code that was compiled without them: see docs/internals/line-recovery.md.
 *
 * The collecting thread says which JIT objects run, and the recording thread how much. A thread of
 * recovery's own has a helper copy them at once, as their process may end, and compile the hot
 * ones when sampling is over. The recording thread then takes the lines. The same copies then
 * serve to answer questions about hot loops.
 */
#pragma once

#include "capture/recovery/lines.h"
#include "capture/recovery/options.h"
#include "capture/recovery/question.h"
#include "process/process.h"
#include "profile/writer.h"

struct recovery;

struct recovery *recovery_new(struct broker *broker, const struct recovery_options *options,
                              unsigned hz);

/* From the collecting thread, before the modules are freed. Accepts NULL. */
void recovery_free(struct recovery *recovery);

/* From the collecting thread: a sample of `process` had this site on its stack. */
void recovery_meet(struct recovery *recovery, struct process *process, struct site site);

/*
 * From the collecting thread, for every CPU sample as it comes. Code that has its lines is copied
 * only once it is warm, but before its process can end.
 */
void recovery_tick(struct recovery *recovery, struct process *process, const struct site *sites,
                   size_t depth);

/* A stack, and the process that had it. */
struct counted_stack {
    int32_t pid;
    uint32_t container; /* its id in the recording, or 0 */
    const struct site *sites;
    size_t depth;
};

/* From the recording thread: so many samples had this stack. */
void recovery_count(struct recovery *recovery, const struct counted_stack *stack, uint64_t samples);

/* Likewise for a wait. A function that waits for its parallel loop has hardly any samples. */
void recovery_count_wait(struct recovery *recovery, const struct counted_stack *stack, uint64_t ns);

/* Likewise for the memory that a stack holds. Allocating it may have taken no time at all. */
void recovery_count_held(struct recovery *recovery, const struct counted_stack *stack,
                         uint64_t bytes);

typedef void lines_taker(void *context, const struct module *module,
                         const struct recovered_lines *lines);

/* From the recording thread: passes on all lines that were recovered so far. */
void recovery_apply(struct recovery *recovery, lines_taker *take, void *context);

/* At the end of a recording: says which hot functions have no lines, and why. */
void recovery_write_notes(struct recovery *recovery, struct writer *writer);

struct recovery_progress {
    bool explains;      /* lines have been recovered, and these are of questions */
    size_t done, total; /* of the hot objects */
    char function[128]; /* that is being compiled, or "". Untrusted */
};

/* Once sampling is over and all is counted: starts to compile what is hot. */
void recovery_begin_compiling(struct recovery *recovery);

/* Whether any function has enough of the time to hold a loop that is worth explaining. */
bool recovery_may_explain(struct recovery *recovery);

/* Once no work is left: starts to answer these, an stb_ds array that lasts until the stop. */
void recovery_ask(struct recovery *recovery, struct question *questions);

/* Waits at most `milliseconds`. Returns true, and fills in `progress`, while there is work left. */
bool recovery_wait(struct recovery *recovery, unsigned milliseconds,
                   struct recovery_progress *progress);

/* Ends all work. What was recovered is kept. */
void recovery_stop(struct recovery *recovery);
