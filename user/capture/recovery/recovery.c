#include "capture/recovery/recovery.h"

#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/containers.h"
#include "capture/recovery/cache.h"
#include "capture/recovery/state.h"

#define MOST_SUBJECTS 4096
#define FEWEST_WARM_TICKS 10
#define WARM_ONE_IN 40 /* half of the share that a loop needs to be explained */
#define SWEEP_NS (60 * NS_PER_S)

struct recovery *recovery_new(struct broker *broker, const struct recovery_options *options,
                              unsigned hz)
{
    struct recovery *recovery = xcalloc(1, sizeof(*recovery));
    recovery->broker = broker;
    recovery->options = *options;
    recovery->hz = hz;
    recovery->cancel = eventfd(0, EFD_CLOEXEC);
    recovery->swept_ns = monotonic_ns();
    pthread_mutex_init(&recovery->lock, NULL);
    pthread_cond_init(&recovery->changed, NULL);
    cache_purge();
    return recovery;
}

void recovery_stop(struct recovery *recovery)
{
    pthread_mutex_lock(&recovery->lock);
    recovery->stopping = true;
    pthread_cond_broadcast(&recovery->changed);
    pthread_mutex_unlock(&recovery->lock);
    eventfd_write(recovery->cancel, 1);
    if (recovery->has_thread)
        pthread_join(recovery->thread, NULL);
    recovery->has_thread = false;
    array_each (watched, recovery->targets)
        recovery_target_end_helper(watched->target);
}

static void free_target(struct watched_target *watched)
{
    recovery_target_free(watched->target);
    json_decref(watched->registered);
}

void recovery_free(struct recovery *recovery)
{
    if (!recovery)
        return;
    recovery_stop(recovery);
    array_each (subject, recovery->subjects)
        subject_free(*subject);
    array_each (watched, recovery->targets)
        free_target(watched);
    arrfree(recovery->subjects);
    arrfree(recovery->targets);
    hmfree(recovery->by_module);
    hmfree(recovery->families);
    close(recovery->cancel);
    free(recovery);
}

static bool has_subjects(const struct recovery *recovery, const struct recovery_target *target)
{
    array_each (subject, recovery->subjects)
        if ((*subject)->target == target)
            return true;
    return false;
}

/* A capture without end must let go of the code that no process runs any more. */
static void sweep(struct recovery *recovery)
{
    recovery->swept_ns = monotonic_ns();
    hmfree(recovery->by_module);
    for (ptrdiff_t i = arrlen(recovery->subjects) - 1; i >= 0; i--) {
        struct subject *subject = recovery->subjects[i];
        if (subject->module->users > 1 || subject->state == SUBJECT_COPIED) {
            hmput(recovery->by_module, subject->module->id, subject);
        } else {
            subject_free(subject);
            arrdelswap(recovery->subjects, i);
        }
    }
    for (ptrdiff_t i = arrlen(recovery->targets) - 1; i >= 0; i--) {
        if (!recovery->targets[i].target->helper &&
            !has_subjects(recovery, recovery->targets[i].target)) {
            free_target(&recovery->targets[i]);
            arrdelswap(recovery->targets, i);
        }
    }
}

static struct watched_target *watch(struct recovery *recovery, struct process *process)
{
    array_each (watched, recovery->targets)
        if (watched->target->serial == process->identity.serial)
            return watched;
    struct watched_target watched = {.target = recovery_target_new(process, recovery->cancel)};
    arrput(recovery->targets, watched);
    return &arrlast(recovery->targets);
}

/* Signals are for the thread that waits for them. */
static void start_thread(struct recovery *recovery)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    recovery->has_thread = pthread_create(&recovery->thread, NULL, recovery_work, recovery) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void enlist(struct recovery *recovery, struct subject *subject, struct process *process,
                   uint64_t address)
{
    struct watched_target *watched = watch(recovery, process);
    subject->target = watched->target;
    subject->state = SUBJECT_WAITING;
    subject->outlived_target = false;
    if (!subject->has_own_lines && !recovery->options.enabled)
        return;
    json_decref(watched->registered);
    watched->registered = recovery_target_list_objects(process, address, &subject->position);
    if (!recovery->has_thread && !recovery->stopping)
        start_thread(recovery);
    recovery_set_gate(recovery, recovery->has_thread);
    pthread_cond_broadcast(&recovery->changed);
}

/* It becomes its family's holder, unless that has one whose process lasted. */
static const struct subject *offer_as_holder(struct recovery *recovery, struct subject *subject)
{
    struct family *family = hmgetp(recovery->families, subject->likeness);
    if (!family->holder || family->holder->outlived_target)
        family->holder = subject;
    return family->holder;
}

static struct subject *add_subject(struct recovery *recovery, struct process *process,
                                   struct site site)
{
    struct subject *subject =
        arrlen(recovery->subjects) < MOST_SUBJECTS ? subject_new(site.module) : NULL;
    if (subject && subject->has_own_lines && !recovery->options.explains) {
        subject_free(subject);
        return NULL;
    }
    if (!subject)
        return NULL;
    arrput(recovery->subjects, subject);
    if (recovery->options.explains && hmgeti(recovery->families, subject->likeness) < 0)
        hmputs(recovery->families, ((struct family){.key = subject->likeness}));
    if (subject->has_own_lines) {
        subject->state = SUBJECT_SETTLED;
        subject->is_dormant = true;
        return subject;
    }
    if (recovery->options.explains)
        offer_as_holder(recovery, subject);
    enlist(recovery, subject, process, site.address);
    return subject;
}

/* One process's copy serves for the others. Within a process, like code may have other lines. */
static void wake(struct recovery *recovery, struct subject *subject, struct process *process,
                 uint64_t address)
{
    const struct subject *holder = offer_as_holder(recovery, subject);
    subject->is_dormant = holder != subject && holder->target->serial != process->identity.serial;
    if (!subject->is_dormant)
        enlist(recovery, subject, process, address);
}

void recovery_tick(struct recovery *recovery, struct process *process, const struct site *sites,
                   size_t depth)
{
    if (!recovery->options.explains)
        return;
    pthread_mutex_lock(&recovery->lock);
    recovery->ticks++;
    for (size_t i = 0; i < depth; i++) {
        bool is_jit = sites[i].module && sites[i].module->kind == MODULE_JIT_OBJECT;
        struct subject *subject = is_jit ? hmget(recovery->by_module, sites[i].module->id) : NULL;
        const struct subject_function *function =
            subject && subject->is_dormant ? subject_function_at(subject, sites[i].address) : NULL;
        if (!function || !function->name)
            continue;
        uint64_t ticks = ++hmgetp(recovery->families, subject->likeness)->ticks;
        if (++subject->ticks >= FEWEST_WARM_TICKS && ticks * WARM_ONE_IN >= recovery->ticks)
            wake(recovery, subject, process, sites[i].address);
    }
    pthread_mutex_unlock(&recovery->lock);
}

void recovery_meet(struct recovery *recovery, struct process *process, struct site site)
{
    if (!site.module || site.module->kind != MODULE_JIT_OBJECT)
        return;
    pthread_mutex_lock(&recovery->lock);
    if (recovery->options.cpu_budget > 0 && !recovery->busy &&
        monotonic_ns() - recovery->swept_ns > SWEEP_NS)
        sweep(recovery);
    ptrdiff_t known = hmgeti(recovery->by_module, site.module->id);
    struct subject *subject = known < 0 ? NULL : recovery->by_module[known].value;
    if (known < 0) {
        subject = add_subject(recovery, process, site);
        hmput(recovery->by_module, site.module->id, subject);
    } else if (subject && subject->state == SUBJECT_SETTLED && subject->outlived_target &&
               subject->target->serial != process->identity.serial && !process->ended_ns) {
        enlist(recovery, subject, process, site.address); /* a forked worker has it too */
    }
    pthread_mutex_unlock(&recovery->lock);
}

static void credit(struct recovery *recovery, const struct counted_stack *stack, uint64_t samples)
{
    const struct site *sites = stack->sites;
    struct subject_function *counted = NULL; /* so that recursion counts once */
    for (size_t i = 0; i < stack->depth; i++) {
        if (!sites[i].module || sites[i].module->kind != MODULE_JIT_OBJECT)
            continue;
        struct subject *subject = hmget(recovery->by_module, sites[i].module->id);
        struct subject_function *function =
            subject ? subject_function_at(subject, sites[i].address) : NULL;
        if (function && function->name && function != counted) {
            counted = function;
            function->samples += samples;
            subject->samples += samples;
            hmput(function->runners, stack->pid, stack->container);
            if (recovery->options.explains)
                hmgetp(recovery->families, subject->likeness)->samples += samples;
        }
    }
}

void recovery_count(struct recovery *recovery, const struct counted_stack *stack, uint64_t samples)
{
    pthread_mutex_lock(&recovery->lock);
    recovery->samples += samples;
    credit(recovery, stack, samples);
    pthread_mutex_unlock(&recovery->lock);
}

/* Left out of the total, which idle threads would swell. */
void recovery_count_wait(struct recovery *recovery, const struct counted_stack *stack, uint64_t ns)
{
    pthread_mutex_lock(&recovery->lock);
    credit(recovery, stack, ns / (NS_PER_S / recovery->hz));
    pthread_mutex_unlock(&recovery->lock);
}

void recovery_count_held(struct recovery *recovery, const struct counted_stack *stack,
                         uint64_t bytes)
{
    pthread_mutex_lock(&recovery->lock);
    for (size_t i = 0; i < stack->depth; i++) {
        const struct module *module = stack->sites[i].module;
        struct subject *subject = module ? hmget(recovery->by_module, module->id) : NULL;
        if (subject && bytes > subject->held_bytes)
            subject->held_bytes = bytes;
    }
    pthread_mutex_unlock(&recovery->lock);
}

void recovery_apply(struct recovery *recovery, lines_taker *take, void *context)
{
    pthread_mutex_lock(&recovery->lock);
    array_each (each, recovery->subjects)
        if ((*each)->state == SUBJECT_SETTLED && (*each)->lines.rows)
            take(context, (*each)->module, &(*each)->lines);
    if (recovery->options.cpu_budget > 0) /* something may have become hot, or the rest be over */
        pthread_cond_broadcast(&recovery->changed);
    pthread_mutex_unlock(&recovery->lock);
}

void recovery_begin_compiling(struct recovery *recovery)
{
    pthread_mutex_lock(&recovery->lock);
    recovery->compiling = true;
    pthread_cond_broadcast(&recovery->changed);
    pthread_mutex_unlock(&recovery->lock);
}

bool recovery_may_explain(struct recovery *recovery)
{
    bool may = false;
    pthread_mutex_lock(&recovery->lock);
    array_each (each, recovery->subjects)
        may |= recovery_may_ask_about(recovery, *each);
    pthread_mutex_unlock(&recovery->lock);
    return may;
}

void recovery_ask(struct recovery *recovery, struct question *questions)
{
    pthread_mutex_lock(&recovery->lock);
    recovery->questions = questions;
    pthread_cond_broadcast(&recovery->changed);
    pthread_mutex_unlock(&recovery->lock);
}

static bool measure_questions(const struct recovery *recovery, struct recovery_progress *progress)
{
    *progress = (struct recovery_progress){.total = arrlenu(recovery->questions), .explains = true};
    array_each (question, recovery->questions)
        progress->done += question->is_settled;
    snprintf(progress->function, sizeof(progress->function), "%s",
             recovery->current_question ?: "");
    return recovery->has_thread && progress->done < progress->total;
}

static bool measure(const struct recovery *recovery, struct recovery_progress *progress)
{
    if (recovery->questions)
        return measure_questions(recovery, progress);
    *progress = (struct recovery_progress){0};
    array_each (each, recovery->subjects) {
        if (recovery->options.enabled && !(*each)->has_own_lines &&
            recovery_is_hot(recovery, *each)) {
            progress->total++;
            progress->done += (*each)->state == SUBJECT_SETTLED;
        }
    }
    uint64_t most = 0;
    for (size_t i = 0; recovery->current && i < arrlenu(recovery->current->functions); i++) {
        const struct subject_function *function = &recovery->current->functions[i];
        if (function->samples > most) {
            most = function->samples;
            snprintf(progress->function, sizeof(progress->function), "%.*s",
                     (int)strcspn(function->name, "("), function->name);
        }
    }
    return recovery->has_thread && progress->done < progress->total;
}

bool recovery_wait(struct recovery *recovery, unsigned milliseconds,
                   struct recovery_progress *progress)
{
    uint64_t end = monotonic_ns() + milliseconds * NS_PER_MS;
    struct timespec deadline = {(time_t)(end / NS_PER_S), (long)(end % NS_PER_S)};
    pthread_mutex_lock(&recovery->lock);
    if (measure(recovery, progress))
        pthread_cond_clockwait(&recovery->changed, &recovery->lock, CLOCK_MONOTONIC, &deadline);
    bool has_work = measure(recovery, progress);
    pthread_mutex_unlock(&recovery->lock);
    return has_work;
}
