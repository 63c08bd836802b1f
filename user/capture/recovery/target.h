/* A process whose functions are to be recovered, and the work that its helper does. */
#pragma once

#include "capture/recovery/helper.h"
#include "capture/recovery/subject.h"
#include "process/process.h"

struct target {
    uint32_t serial;
    int pid;
    struct helper_options options; /* its `python` is NULL if the process has none that we know */
    bool lacks_hook;               /* it was seen not to have loaded the hook of `run` */
    char *shelf;                   /* in the cache */
    struct helper *helper;
};

struct target *target_new(struct process *process, int cancel);
void target_free(struct target *target);

/* Whether a helper can be had for it, while it lives. */
bool target_has_interpreter(const struct target *target);

/* Whether it still runs the same program. */
bool target_is_alive(const struct target *target);

/* The address and size of each of the process's JIT objects; sets which of them holds `address`. */
json_t *target_list_objects(struct process *process, uint64_t address, uint64_t *position);

/*
 * These two do the slow work, and leave a result or a reason in each subject, though not its state.
 * They return false, with the target's helper gone, if that failed rather than the subjects.
 */
bool target_copy(struct target *target, struct broker *broker, json_t *registered,
                 struct subject **subjects);
bool target_compile(struct target *target, struct subject *subject);

/* Whether the cache has lines for a subject that was copied. */
bool target_load_cached(const struct target *target, struct subject *subject);

void target_end_helper(struct target *target);
