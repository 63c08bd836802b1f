#include "capture/collector/snapshot.h"

#include <seccomp.h>
#include <string.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/sort.h"
#include "capture/stacks/gil.h"

#define PATIENCE_NS (400 * NS_PER_MS) /* after the first round, which reads the binaries */
#define FEWEST_ROUNDS 8               /* before giving up, however slow they are */
#define ROUNDS_IN_PLACE 3             /* before a thread that keeps waking is left to the sampler */
#define MOST_FLAWED 4                 /* of a thread's samples, before one is taken as it is */
#define AGREEING_ROUNDS 5

struct thread {
    uint32_t key; /* its tid */
    struct thread_record listed;
    bool is_settled, has_ended;

    /* The best stack so far, and what the thread was doing at it. */
    struct thread_record doing;
    struct batch_sample sample;
    struct site *sites;
    bool is_sound, lacks_native_frames;
    unsigned flawed;

    /* In reduced mode: in how many rounds its samples were at the same place, and the last. */
    unsigned agreeing, agreed_in;
};

struct snapshot {
    struct snapshot_source source;
    struct thread *threads;
    unsigned rounds;
    uint64_t deadline_ns;
};

struct snapshot *snapshot_new(const struct snapshot_source *source)
{
    struct snapshot *snapshot = xcalloc(1, sizeof(*snapshot));
    snapshot->source = *source;
    return snapshot;
}

static void release_sites(struct site *sites)
{
    array_each (site, sites)
        module_release(site->module);
    arrfree(sites);
}

void snapshot_free(struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    map_each (thread, snapshot->threads)
        release_sites(thread->sites);
    hmfree(snapshot->threads);
    free(snapshot);
}

static size_t site_count(const struct wait_stack *stack)
{
    return (size_t)stack->sample.user_sites + stack->sample.kernel_sites;
}

static struct site *use_sites(const struct wait_stack *stack)
{
    struct site *sites = NULL;
    for (size_t i = 0; i < site_count(stack); i++) {
        module_use(stack->sites[i].module);
        arrput(sites, stack->sites[i]);
    }
    return sites;
}

/* Takes over `sites`. */
static void keep(struct thread *thread, const struct thread_record *doing,
                 const struct batch_sample *sample, struct site *sites)
{
    release_sites(thread->sites);
    thread->doing = *doing;
    thread->sample = *sample;
    thread->sites = sites;
    thread->lacks_native_frames = false;
}

static bool is_python(struct site site)
{
    return site.module && site.module->kind == MODULE_PYTHON_CODE;
}

static bool is_interpreter(struct site site)
{
    return site.module && site.module->cpython;
}

/* How many sites there are up to and with the innermost Python frame. */
static size_t python_depth(const struct site *sites, size_t count)
{
    while (count && !is_python(sites[count - 1]))
        count--;
    return count;
}

/* The kernel lacks the Python frames of a process until it has been told of its interpreter. */
static bool is_sound(const struct wait_stack *stack)
{
    bool has_interpreter = false;
    for (size_t i = 0; i < stack->sample.user_sites; i++)
        has_interpreter |= is_interpreter(stack->sites[i]);
    return stack->sample.user_sites && !stack->sample.cut &&
           (!has_interpreter || python_depth(stack->sites, stack->sample.user_sites));
}

static void keep_python_alone(struct thread *thread)
{
    struct site *kept = NULL;
    array_each (site, thread->sites) {
        if (is_python(*site))
            arrput(kept, *site);
        else
            module_release(site->module);
    }
    arrfree(thread->sites);
    thread->sites = kept;
    thread->sample.user_sites = (uint16_t)arrlen(kept);
    thread->sample.kernel_sites = 0;
    thread->lacks_native_frames = true;
    thread->agreeing = 0;
}

/* The same Python frames, and the same binary called from them. */
static bool agrees(const struct thread *thread, const struct wait_stack *stack)
{
    size_t depth = python_depth(stack->sites, stack->sample.user_sites);
    if (depth != python_depth(thread->sites, thread->sample.user_sites) ||
        (depth && memcmp(thread->sites, stack->sites, depth * sizeof(struct site)) != 0))
        return false;
    size_t ours = depth, theirs = depth;
    while (ours < thread->sample.user_sites && is_interpreter(thread->sites[ours]))
        ours++;
    while (theirs < stack->sample.user_sites && is_interpreter(stack->sites[theirs]))
        theirs++;
    return ours < thread->sample.user_sites && theirs < stack->sample.user_sites &&
           thread->sites[ours].module == stack->sites[theirs].module;
}

/*
 * In reduced mode, Python's frames are read some time after the native ones. They belong together
 * only if the thread stays in one call out of Python.
 */
static void offer_apart(const struct snapshot *snapshot, struct thread *thread,
                        const struct thread_record *doing, const struct wait_stack *stack)
{
    bool has_moved = thread->agreeing && !agrees(thread, stack);
    keep(thread, doing, &stack->sample, use_sites(stack));
    thread->agreeing += thread->agreed_in != snapshot->rounds;
    thread->agreed_in = snapshot->rounds;
    thread->is_settled = has_moved || thread->agreeing >= AGREEING_ROUNDS;
    if (has_moved)
        keep_python_alone(thread);
    else if (thread->is_settled)
        thread->agreeing = 0;
}

bool snapshot_wants(struct snapshot *snapshot, int tid)
{
    const struct thread *thread = hmgetp_null(snapshot->threads, (uint32_t)tid);
    return thread && !thread->is_settled;
}

void snapshot_offer(struct snapshot *snapshot, const struct wait_stack *stack, int cause)
{
    struct thread *thread = hmgetp_null(snapshot->threads, (uint32_t)stack->sample.tid);
    if (!thread || thread->is_settled || cause == WAIT_STOPPED ||
        thread->listed.pid != (uint32_t)stack->sample.pid)
        return;
    struct thread_record doing = {.state = cause == WAIT_CPU ? THREAD_RUNNING : THREAD_WAITING,
                                  .cause = (__u8)cause,
                                  .call = -1};
    if (snapshot->source.threads.link < 0 && python_depth(stack->sites, stack->sample.user_sites)) {
        offer_apart(snapshot, thread, &doing, stack);
        return;
    }
    bool sound = is_sound(stack) || ++thread->flawed >= MOST_FLAWED;
    if (thread->is_sound && (!sound || thread->doing.state == thread->listed.state))
        return;
    keep(thread, &doing, &stack->sample, use_sites(stack));
    thread->is_sound = sound;
    thread->agreeing = 0;
}

/* Updates the threads that are not settled. The first listing decides which there are. */
static void list_threads(struct snapshot *snapshot, bool is_first)
{
    struct thread_record *wanted = NULL;
    map_each (thread, snapshot->threads) {
        if (!thread->is_settled) {
            arrput(wanted, thread->listed);
            thread->has_ended = true;
        }
    }
    struct thread_record *records =
        is_first || wanted ? thread_list_read(&snapshot->source.threads, wanted) : NULL;
    array_each (record, records) {
        if (is_first)
            hmputs(snapshot->threads, ((struct thread){.key = record->tid, .listed = *record}));
        struct thread *thread = hmgetp_null(snapshot->threads, record->tid);
        if (thread && !thread->is_settled && thread->listed.pid == record->pid) {
            thread->listed = *record;
            thread->has_ended = false;
        }
    }
    map_each (thread, snapshot->threads)
        thread->is_settled |= thread->has_ended;
    arrfree(records);
    arrfree(wanted);
}

struct attempt {
    struct thread_record before;
    struct batch_sample sample;
    struct site *sites;
};

static bool has_stayed(const struct thread_record *before, const struct thread *thread)
{
    const struct thread_record *after = &thread->listed;
    return !thread->has_ended && after->is_off_cpu && after->switches == before->switches &&
           memcmp(&after->registers, &before->registers, sizeof(after->registers)) == 0;
}

static void unwind_in_place(struct snapshot *snapshot, uint64_t listed_ns)
{
    const struct snapshot_source *source = &snapshot->source;
    struct attempt *attempts = NULL;
    map_each (thread, snapshot->threads) {
        if (thread->is_settled || !thread->listed.is_off_cpu)
            continue;
        struct wait_stack stack;
        source->unwind(source->context, &thread->listed, listed_ns, &stack);
        arrput(attempts, ((struct attempt){thread->listed, stack.sample, use_sites(&stack)}));
    }
    if (attempts)
        list_threads(snapshot, false);
    array_each (attempt, attempts) {
        struct thread *thread = hmgetp(snapshot->threads, attempt->before.tid);
        if (has_stayed(&attempt->before, thread)) {
            keep(thread, &attempt->before, &attempt->sample, attempt->sites);
            thread->lacks_native_frames = !attempt->before.known;
            thread->is_settled = true;
            thread->agreeing = 0;
        } else {
            release_sites(attempt->sites);
        }
    }
    arrfree(attempts);
}

/* For a thread that neither held still nor was sampled, or not often enough to be sure. */
static void settle_for_less(struct snapshot *snapshot, struct thread *thread)
{
    if (thread->agreeing) {
        keep_python_alone(thread);
    } else if (!thread->sites && !thread->has_ended) {
        struct wait_stack stack;
        struct thread_record moving = thread->listed;
        moving.known = moving.is_off_cpu = 0;
        snapshot->source.unwind(snapshot->source.context, &moving, monotonic_ns(), &stack);
        keep(thread, &moving, &stack.sample, use_sites(&stack));
        thread->lacks_native_frames = true;
    }
}

bool snapshot_advance(struct snapshot *snapshot)
{
    list_threads(snapshot, !snapshot->rounds);
    unwind_in_place(snapshot, monotonic_ns());
    if (!snapshot->rounds++)
        snapshot->deadline_ns = monotonic_ns() + (snapshot->source.has_samples ? PATIENCE_NS : 0);

    bool is_over = snapshot->rounds >= FEWEST_ROUNDS && monotonic_ns() > snapshot->deadline_ns;
    bool has_work = false;
    map_each (thread, snapshot->threads) {
        bool runs = thread->doing.state == THREAD_RUNNING && thread->listed.state == THREAD_RUNNING;
        thread->is_settled |= thread->is_sound && (runs || snapshot->rounds >= ROUNDS_IN_PLACE);
        has_work |= !thread->is_settled;
    }
    return has_work && !is_over;
}

static enum wait_cause cause_of(struct gil *gil, const struct thread *thread)
{
    int cause = thread->doing.cause == WAIT_TIMED_LOCK ? WAIT_LOCK : thread->doing.cause;
    if (cause == WAIT_LOCK && gil_is_awaited(gil, thread->sites, thread->sample.user_sites))
        return WAIT_GIL;
    return cause < WAIT_CAUSE_COUNT ? cause : WAIT_OTHER;
}

static struct thread_status describe(const struct snapshot *snapshot, struct gil *gil,
                                     const struct thread *thread)
{
    const struct thread_record *doing = &thread->doing;
    int pid = (int)thread->listed.pid, tid = (int)thread->listed.tid;
    struct process *process =
        process_table_get(snapshot->source.threads.processes, pid, thread->sample.time_ns);
    char *name = xstrndup(thread->listed.name, strnlen(thread->listed.name, sizeof(doing->name)));
    process_inspect(process);
    struct process_identity identity = process_identify(process, name);
    free(identity.cgroup);
    bool waits = doing->state == THREAD_WAITING;
    return (struct thread_status){
        .pid = pid,
        .tid = tid,
        .name = name,
        .command = identity.command,
        .container = identity.container,
        .state = doing->state < THREAD_STATE_COUNT ? doing->state : THREAD_WAITING,
        .cause = waits ? cause_of(gil, thread) : WAIT_OTHER,
        .system_call = waits && doing->call >= 0
                           ? seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, doing->call)
                           : NULL,
        .kernel_function =
            waits && doing->uninterruptible ? thread_list_kernel_function(process, tid) : NULL,
        .lacks_native_frames = thread->lacks_native_frames,
    };
}

static int compare_statuses(const void *left, const void *right)
{
    const struct thread_status *a = left, *b = right;
    if (a->pid != b->pid)
        return a->pid < b->pid ? -1 : 1;
    return (b->tid == b->pid) - (a->tid == a->pid) ?: (a->tid > b->tid) - (a->tid < b->tid);
}

struct thread_status *snapshot_finish(struct snapshot *snapshot, struct batch *batch)
{
    struct thread_status *statuses = NULL;
    struct gil *gil = gil_new();
    map_each (thread, snapshot->threads) {
        if (!thread->is_settled || thread->has_ended)
            settle_for_less(snapshot, thread);
        if (thread->has_ended && !thread->sites)
            continue;
        arrput(statuses, describe(snapshot, gil, thread));
        if (!thread->sites)
            continue;
        struct batch_sample sample = thread->sample;
        sample.kind = SAMPLE_USER; /* each only carries a stack; the status says the rest */
        sample.count = 1;
        sample.may_skid = false;
        sample.first_site = arrlenu(batch->sites);
        array_each (site, thread->sites)
            arrput(batch->sites, *site);
        arrput(batch->samples, sample);
    }
    gil_free(gil);
    SORT(statuses, compare_statuses);
    return statuses;
}
