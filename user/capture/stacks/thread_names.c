#include "capture/stacks/thread_names.h"

#include "base/clock.h"
#include "base/containers.h"
#include "code/cpython/threading.h"
#include "process/find_python.h"
#include "process/python.h"
#include "process/threads.h"

#define MOST_SAVED_NS ((int64_t)(400 * NS_PER_MS))
#define SHARE_FOR_CHOSEN 100 /* one part in this many of a CPU */
#define SHARE_FOR_SURVEY 1000
#define HASTY_POLL_NS (10 * NS_PER_MS)
#define FRESH_NS (500 * NS_PER_MS) /* a name that was read so lately is not read again */
#define FORGOTTEN_AFTER 2          /* intervals without a sample: by then its id may be another's */

struct named_thread {
    int key;    /* its tid */
    int own_id; /* 0 until it is looked up */
    char *name;
    const char *copy; /* the batch's, during a turn */
    unsigned quiet_turns;
    bool is_wanted;
    uint64_t looked_ns, patience_ns;
};

struct named_process {
    uint32_t key; /* its serial */
    int pid;
    uint64_t time_ns; /* at which it had that pid */
    struct named_thread *threads;
    bool has_wanted;
    struct cpython_threading threading;
};

struct thread_names {
    struct process_table *table;
    struct named_process *processes;
    bool is_survey, has_wanted;
    int64_t saved_ns;
    uint64_t saved_at_ns, hasty_until_ns;
    size_t turns;
};

struct thread_names *thread_names_new(struct process_table *processes, bool is_survey)
{
    struct thread_names *names = xcalloc(1, sizeof(*names));
    *names = (struct thread_names){.table = processes,
                                   .is_survey = is_survey,
                                   .saved_ns = MOST_SAVED_NS,
                                   .saved_at_ns = monotonic_ns()};
    return names;
}

void thread_names_free(struct thread_names *names)
{
    if (!names)
        return;
    map_each (process, names->processes) {
        map_each (thread, process->threads)
            free(thread->name);
        hmfree(process->threads);
    }
    hmfree(names->processes);
    free(names);
}

static bool runs_python(const struct batch_sample *sample, const struct site *sites)
{
    for (size_t i = 0; i < sample->user_sites; i++)
        if (sites[i].module &&
            (sites[i].module->cpython || sites[i].module->kind == MODULE_PYTHON_CODE))
            return true;
    return false;
}

void thread_names_meet(struct thread_names *names, const struct batch_sample *sample,
                       const struct site *sites)
{
    if (!runs_python(sample, sites))
        return;
    if (hmgeti(names->processes, sample->process) < 0) {
        struct named_process added = {
            .key = sample->process, .pid = sample->pid, .time_ns = sample->time_ns};
        hmputs(names->processes, added);
    }
    struct named_process *process = hmgetp(names->processes, sample->process);
    if (hmgeti(process->threads, sample->tid) < 0) {
        hmputs(process->threads, ((struct named_thread){.key = sample->tid}));
        if (!names->is_survey && sample->tid != sample->pid)
            names->hasty_until_ns = monotonic_ns() + NS_PER_S;
    }
    struct named_thread *thread = hmgetp(process->threads, sample->tid);
    thread->quiet_turns = 0;
    if (!thread->name && sample->time_ns >= thread->looked_ns + thread->patience_ns)
        names->has_wanted = process->has_wanted = thread->is_wanted = true;
}

struct search {
    struct {
        int key; /* its own id */
        struct named_thread *value;
    } * wanted;
};

static bool wants(void *context, int id)
{
    struct search *search = context;
    return hmgeti(search->wanted, id) >= 0;
}

static bool take(void *context, int id, char *name)
{
    struct search *search = context;
    struct named_thread *thread = hmget(search->wanted, id);
    free(thread->name);
    thread->name = name;
    (void)hmdel(search->wanted, id);
    return hmlen(search->wanted) > 0;
}

static void look_up(struct thread_names *names, struct named_process *named, bool all)
{
    uint64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID), now = monotonic_ns();
    struct process *process = process_table_find(names->table, named->pid, named->time_ns);
    struct python *python = process && !process->ended_ns ? python_of(process) : NULL;
    struct search search = {0};
    map_each (thread, named->threads) {
        bool is_fresh = thread->name && now - thread->looked_ns < FRESH_NS;
        if (!python || !(all ? !is_fresh : thread->is_wanted))
            continue;
        if (!thread->own_id)
            thread->own_id = process_thread_own_id(process, thread->key);
        if (thread->own_id)
            hmput(search.wanted, thread->own_id, thread);
        /* A thread runs for a moment before `threading` lists it, and some it never does. */
        if (thread->patience_ns < NS_PER_S)
            thread->patience_ns = 2 * thread->patience_ns + NS_PER_MS;
        thread->looked_ns = now;
        thread->is_wanted = false;
    }
    named->has_wanted = false;
    if (search.wanted) {
        struct cpython_interpreter interpreter = python_interpreter(python);
        struct cpython_thread_asker asker = {process->identity.ns_pid, wants, take, &search};
        cpython_threading_read(&interpreter, &named->threading, &asker);
    }
    hmfree(search.wanted);
    names->saved_ns -= (int64_t)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns);
}

uint64_t thread_names_poll(struct thread_names *names)
{
    uint64_t now = monotonic_ns();
    names->saved_ns += (int64_t)(now - names->saved_at_ns) /
                       (names->is_survey ? SHARE_FOR_SURVEY : SHARE_FOR_CHOSEN);
    names->saved_ns = names->saved_ns < MOST_SAVED_NS ? names->saved_ns : MOST_SAVED_NS;
    names->saved_at_ns = now;
    if (names->has_wanted) {
        map_each (process, names->processes)
            if (process->has_wanted && names->saved_ns > 0)
                look_up(names, process, false);
        names->has_wanted = names->saved_ns <= 0;
    }
    return now < names->hasty_until_ns && names->saved_ns > 0 ? HASTY_POLL_NS : UINT64_MAX;
}

static void forget_quiet(struct thread_names *names)
{
    for (ptrdiff_t i = hmlen(names->processes) - 1; i >= 0; i--) {
        struct named_process *process = &names->processes[i];
        for (ptrdiff_t j = hmlen(process->threads) - 1; j >= 0; j--) {
            struct named_thread *thread = &process->threads[j];
            thread->copy = NULL;
            if (thread->quiet_turns++ < FORGOTTEN_AFTER)
                continue;
            free(thread->name);
            (void)hmdel(process->threads, thread->key);
        }
        if (!hmlen(process->threads)) {
            hmfree(process->threads);
            (void)hmdel(names->processes, process->key);
        }
    }
}

void thread_names_turn(struct thread_names *names, struct batch *batch)
{
    thread_names_poll(names);
    /* Half of the budget is kept for new threads. Each process has its turn to come first. */
    size_t count = hmlenu(names->processes);
    for (size_t i = 0; i < count && names->saved_ns > MOST_SAVED_NS / 2; i++)
        look_up(names, &names->processes[names->turns++ % count], true);

    array_each (sample, batch->samples) {
        struct named_process *process = hmgetp_null(names->processes, sample->process);
        struct named_thread *thread = process ? hmgetp_null(process->threads, sample->tid) : NULL;
        if (!thread)
            continue;
        if (thread->name && !thread->copy) {
            arrput(batch->thread_names, xstrdup(thread->name));
            thread->copy = arrlast(batch->thread_names);
        }
        sample->python_name = thread->copy;
        thread->quiet_turns = 0;
    }
    forget_quiet(names);
}
