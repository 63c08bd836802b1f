/* What recovery's threads share. Only this directory includes it. */
#pragma once

#include <pthread.h>

#include "capture/recovery/options.h"
#include "capture/recovery/target.h"

struct watched_target {
    struct recovery_target *target;
    json_t *registered; /* its JIT objects, when the last subject was met */
};

/* The subjects that have one likeness, as in each worker of a pool. */
struct family {
    uint64_t key;
    uint64_t samples, ticks;
    struct subject *holder; /* the one that is kept copied, or is to be; or NULL */
};

struct recovery {
    struct broker *broker;
    struct recovery_options options;
    unsigned hz;
    int cancel; /* an eventfd */
    pthread_t thread;
    bool has_thread;

    /*
     * Guards what follows, and each subject's state, counts and target. The rest of a subject is
     * the recovering thread's until it is settled.
     */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct {
        uint32_t key;          /* a module's id */
        struct subject *value; /* NULL if it needs no recovery */
    } * by_module;
    struct subject **subjects;
    struct family *families;    /* only if the options say to explain */
    struct question *questions; /* NULL until lines have been recovered */
    const char *current_question;
    struct watched_target *targets;
    uint64_t samples; /* of all code, in this recording */
    uint64_t ticks;   /* likewise, but with no delay */
    uint64_t swept_ns, rests_until_ns;
    bool compiling, stopping;
    bool busy; /* the thread is at work, with the lock released */
    const struct subject *current;
};

/* With the lock held. */
bool recovery_is_hot(const struct recovery *recovery, const struct subject *subject);

/* With the lock held. Whether its family may have a loop that is worth explaining. */
bool recovery_may_ask_about(struct recovery *recovery, const struct subject *subject);

/* With the lock held. While it is closed, a launched program waits before it exits. */
void recovery_set_gate(const struct recovery *recovery, bool closed);

/* The recovering thread. `context` is the struct recovery. */
void *recovery_work(void *context);
