/* The recovering thread: decides what to copy and compile next. It holds the lock between jobs. */
#include <sys/file.h>

#include "base/clock.h"
#include "base/containers.h"
#include "capture/recovery/state.h"
#include "report/numba/hot_loops.h"

#define MOST_HELPERS 16
#define MOST_HELPERS_TO_EXPLAIN 12 /* so that some are left for lines */
#define MOST_COPIED_AT_ONCE 64
#define MOST_SETBACKS 1
#define FEWEST_SAMPLES 5
#define LEAST_HELD_BYTES (8 << 20)
#define SMALLEST_SHARE 0.001
#define LEAST_SECONDS_IN_BACKGROUND 1

bool recovery_is_hot(const struct recovery *recovery, const struct subject *subject)
{
    if (recovery->options.is_snapshot)
        return subject->samples > 0;
    if (subject->held_bytes >= LEAST_HELD_BYTES)
        return true;
    if (recovery->options.cpu_budget > 0)
        return subject->samples >= (uint64_t)recovery->hz * LEAST_SECONDS_IN_BACKGROUND;
    return subject->samples >= FEWEST_SAMPLES &&
           (double)subject->samples >= SMALLEST_SHARE * (double)recovery->samples;
}

bool recovery_may_ask_about(struct recovery *recovery, const struct subject *subject)
{
    const struct family *family = hmgetp_null(recovery->families, subject->likeness);
    return family && (!recovery->compiling ||
                      100 * family->samples >= LEAST_EXPLAINED_PERCENT * recovery->samples);
}

void recovery_set_gate(const struct recovery *recovery, bool closed)
{
    if (recovery->options.exit_gate > 0)
        flock(recovery->options.exit_gate, closed ? LOCK_EX | LOCK_NB : LOCK_UN);
}

static bool is_wanted(struct recovery *recovery, const struct subject *subject)
{
    bool heat_is_known = recovery->compiling || recovery->options.cpu_budget > 0;
    if (subject->state == SUBJECT_SETTLED)
        return false;
    if (subject->has_own_lines)
        return recovery_may_ask_about(recovery, subject);
    return recovery->options.enabled && (!heat_is_known || recovery_is_hot(recovery, subject));
}

static size_t count_helpers(const struct recovery *recovery)
{
    size_t helpers = 0;
    array_each (watched, recovery->targets)
        helpers += watched->target->helper != NULL;
    return helpers;
}

/* In the background, a helper does what it was started for and no more, so that it can rest. */
static bool can_copy(const struct recovery *recovery, const struct subject *subject, size_t helpers)
{
    if (recovery->options.cpu_budget > 0)
        return !helpers && monotonic_ns() >= recovery->rests_until_ns;
    return subject->target->helper ||
           helpers < (subject->has_own_lines ? MOST_HELPERS_TO_EXPLAIN : MOST_HELPERS);
}

static struct subject *hottest(struct recovery *recovery, enum subject_state state)
{
    struct subject *best = NULL;
    size_t helpers = count_helpers(recovery);
    array_each (each, recovery->subjects) {
        struct subject *subject = *each;
        if (subject->state == state && is_wanted(recovery, subject) &&
            (state == SUBJECT_COPIED || can_copy(recovery, subject, helpers)) &&
            (!best || subject->samples > best->samples))
            best = subject;
    }
    return best;
}

static uint64_t begin_job(struct recovery *recovery, const struct subject *subject)
{
    recovery->busy = true;
    recovery->current = subject;
    pthread_mutex_unlock(&recovery->lock);
    return monotonic_ns();
}

/* The time on the clock stands in for CPU time, which the helper could lie about. */
static void end_job(struct recovery *recovery, uint64_t began_ns)
{
    pthread_mutex_lock(&recovery->lock);
    recovery->busy = false;
    recovery->current = NULL;
    if (recovery->options.cpu_budget > 0) {
        uint64_t from = recovery->rests_until_ns > began_ns ? recovery->rests_until_ns : began_ns;
        recovery->rests_until_ns =
            from + (uint64_t)((double)(monotonic_ns() - began_ns) / recovery->options.cpu_budget);
    }
}

/* The copies went with the helper, which one function may have crashed. */
static void start_over(struct recovery *recovery, const struct recovery_target *target)
{
    array_each (each, recovery->subjects) {
        struct subject *subject = *each;
        if (subject->target != target || subject->state != SUBJECT_COPIED)
            continue;
        bool again = subject->setbacks++ < MOST_SETBACKS && recovery_target_is_alive(target);
        subject->state = again || recovery->stopping ? SUBJECT_WAITING : SUBJECT_SETTLED;
        if (subject->state == SUBJECT_SETTLED)
            subject_set_reason(subject, "recovery failed on another function first", NULL);
    }
}

/*
 * A capture that runs for weeks would never get the lines of what was in hand when its helper or
 * keeper was killed. The budget bounds the cost of trying again.
 */
static void settle(const struct recovery *recovery, struct subject *subject)
{
    struct recovery_target *target = subject->target;
    bool again = recovery->options.cpu_budget > 0 && subject->reason && !target->helper &&
                 recovery_target_is_alive(target) && subject->setbacks++ < MOST_SETBACKS;
    subject->state = again ? SUBJECT_WAITING : SUBJECT_SETTLED;
}

static void copy(struct recovery *recovery, struct subject *first)
{
    struct recovery_target *target = first->target;
    struct subject **batch = NULL;
    json_t *registered = NULL;
    arrput(batch, first);
    array_each (each, recovery->subjects)
        if (*each != first && (*each)->target == target && (*each)->state == SUBJECT_WAITING &&
            is_wanted(recovery, *each) && arrlen(batch) < MOST_COPIED_AT_ONCE)
            arrput(batch, *each);
    array_each (watched, recovery->targets)
        if (watched->target == target)
            registered = json_deep_copy(watched->registered);

    uint64_t began = begin_job(recovery, NULL);
    bool helper_lives = recovery_target_copy(target, recovery->broker, registered, batch);
    bool settled[MOST_COPIED_AT_ONCE];
    for (size_t i = 0; i < arrlenu(batch); i++)
        settled[i] = batch[i]->reason || batch[i]->has_own_lines ||
                     recovery_target_load_cached(target, batch[i]);
    end_job(recovery, began);

    if (!helper_lives)
        start_over(recovery, target);
    for (size_t i = 0; i < arrlenu(batch); i++) {
        batch[i]->state = SUBJECT_COPIED;
        if (settled[i])
            settle(recovery, batch[i]);
    }
    json_decref(registered);
    arrfree(batch);
}

static void compile(struct recovery *recovery, struct subject *subject)
{
    struct recovery_target *target = subject->target;
    uint64_t began = begin_job(recovery, subject);
    /* Another worker's copy of the function may have been compiled since. */
    bool helper_lives =
        recovery_target_load_cached(target, subject) || recovery_target_compile(target, subject);
    end_job(recovery, began);
    settle(recovery, subject);
    if (!helper_lives)
        start_over(recovery, target);
}

/* The subject whose copy can answer, or else one that says why none can; or NULL. */
static struct subject *find_subject(struct recovery *recovery, const struct question *question)
{
    struct subject *found = NULL;
    array_each (each, recovery->subjects) {
        const struct subject_function *function = subject_function_at(*each, question->address);
        if (!function || function->digest != question->digest)
            continue;
        struct subject *holder = hmgetp(recovery->families, (*each)->likeness)->holder;
        found = subject_is_held(*each) || !holder ? *each : holder;
        if (subject_is_held(found))
            break;
    }
    return found;
}

/* Returns whether one was left. */
static bool answer_a_question(struct recovery *recovery)
{
    array_each (question, recovery->questions) {
        if (question->is_settled)
            continue;
        struct subject *subject = find_subject(recovery, question);
        if (subject_is_held(subject)) {
            recovery->current_question = question->name;
            uint64_t began = begin_job(recovery, NULL);
            recovery_target_explain(subject->target, subject, question);
            end_job(recovery, began);
        } else {
            question->reason =
                xstrdup(subject && subject->reason ? subject->reason : "no copy of it was kept");
        }
        return question->is_settled = true;
    }
    return false;
}

static bool needs_its_helper(struct recovery *recovery, const struct subject *subject)
{
    if (subject->state == SUBJECT_COPIED && is_wanted(recovery, subject))
        return true;
    if (!subject_is_held(subject) || !recovery_may_ask_about(recovery, subject))
        return false;
    const struct subject *holder = hmgetp(recovery->families, subject->likeness)->holder;
    return holder && holder->target == subject->target;
}

/* Returns whether it found one. */
static bool end_an_idle_helper(struct recovery *recovery)
{
    array_each (watched, recovery->targets) {
        struct recovery_target *target = watched->target;
        bool is_idle = target->helper != NULL;
        for (size_t i = 0; is_idle && i < arrlenu(recovery->subjects); i++) {
            const struct subject *subject = recovery->subjects[i];
            is_idle = subject->target != target || !needs_its_helper(recovery, subject);
        }
        if (is_idle) {
            uint64_t began = begin_job(recovery, NULL);
            recovery_target_end_helper(target);
            end_job(recovery, began);
            return true;
        }
    }
    return false;
}

void *recovery_work(void *context)
{
    struct recovery *recovery = context;
    pthread_mutex_lock(&recovery->lock);
    while (!recovery->stopping) {
        struct subject *next = hottest(recovery, SUBJECT_WAITING);
        recovery_set_gate(recovery, next != NULL);
        if (next) {
            copy(recovery, next);
        } else if (end_an_idle_helper(recovery)) {
            continue;
        } else if ((recovery->compiling || recovery->options.cpu_budget > 0) &&
                   (next = hottest(recovery, SUBJECT_COPIED))) {
            compile(recovery, next);
        } else if (!answer_a_question(recovery)) {
            pthread_cond_wait(&recovery->changed, &recovery->lock);
            continue;
        }
        pthread_cond_broadcast(&recovery->changed);
    }
    recovery_set_gate(recovery, false);
    pthread_mutex_unlock(&recovery->lock);
    return NULL;
}
