/* A process whose functions are to be recovered, and the work that its helper does. */
#pragma once

#include "capture/recovery/helper.h"
#include "capture/recovery/question.h"
#include "capture/recovery/subject.h"
#include "process/process.h"

struct recovery_target {
    uint32_t serial;
    int pid;
    struct helper_options options; /* its `python` is NULL if the process has none that we know */
    bool lacks_hook;               /* it was seen not to have loaded the hook of `run` */
    char *shelf;                   /* in the cache */
    struct helper *helper;
    unsigned helper_number; /* counts them as they are started */
};

struct recovery_target *recovery_target_new(struct process *process, int cancel);
void recovery_target_free(struct recovery_target *target);

/* Whether a helper can be had for it, while it lives. */
bool recovery_target_has_interpreter(const struct recovery_target *target);

/* Whether it still runs the same program. */
bool recovery_target_is_alive(const struct recovery_target *target);

/* The address and size of each of the process's JIT objects; sets which of them holds `address`. */
json_t *recovery_target_list_objects(struct process *process, uint64_t address, uint64_t *position);

/*
 * These two do the slow work, and leave a result or a reason in each subject, though not its state.
 * They return false, with the target's helper gone, if that failed rather than the subjects.
 */
bool recovery_target_copy(struct recovery_target *target, struct broker *broker, json_t *registered,
                          struct subject **subjects);
bool recovery_target_compile(struct recovery_target *target, struct subject *subject);

/* Whether its target's helper has a copy of it. */
static inline bool subject_is_held(const struct subject *subject)
{
    return subject && subject->target && subject->target->helper &&
           subject->held_by == subject->target->helper_number;
}

/* Gives a question about a subject that is held its answer or reason. */
void recovery_target_explain(struct recovery_target *target, const struct subject *subject,
                             struct question *question);

/* Whether the cache has lines for a subject that was copied. */
bool recovery_target_load_cached(const struct recovery_target *target, struct subject *subject);

void recovery_target_end_helper(struct recovery_target *target);
