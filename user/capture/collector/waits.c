#include "capture/collector/waits.h"

#include <bpf/bpf.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/clock.h"
#include "base/containers.h"
#include "capture/collector/bpf_maps.h"
#include "capture/stacks/gil.h"

#define BUSY_POLL_NS (40 * NS_PER_MS)

/* One stack of one thread, and what has been charged to it in this interval. */
struct account {
    struct batch_sample sample;
    struct site *sites;
    uint64_t hash;
    bool is_gil;
    struct wait_total charged[WAIT_KIND_COUNT];
    uint64_t
        weights[WAIT_KIND_COUNT]; /* its short waits, which stand for those that were skipped */
};

struct thread {
    struct account *accounts;
    struct wait_total skipped[WAIT_KIND_COUNT]; /* as the kernel last told */
    struct wait_total unplaced[WAIT_KIND_COUNT];
    struct batch_sample identity;
    bool exited;

    /* The wait under way, if its stack is known. */
    uint64_t since_ns, charged_until_ns;
    ptrdiff_t account;
    int cause;
    bool is_partial;
};

struct waits {
    struct waits_source source;
    struct {
        uint32_t key; /* a tid */
        struct thread *value;
    } * threads;
    struct gil *gil;
    uint64_t polled_ns;
    uint64_t busy_until_ns; /* some thread waits so often that the kernel skips waits */
    uint32_t started_since_poll;
};

struct waits *waits_new(const struct waits_source *source)
{
    struct waits *waits = xcalloc(1, sizeof(*waits));
    waits->source = *source;
    waits->gil = gil_new();
    return waits;
}

static void account_clear(struct account *account)
{
    array_each (site, account->sites)
        module_release(site->module);
    arrfree(account->sites);
}

static void thread_free(struct thread *thread)
{
    array_each (account, thread->accounts)
        account_clear(account);
    arrfree(thread->accounts);
    free(thread);
}

void waits_free(struct waits *waits)
{
    if (!waits)
        return;
    map_each (entry, waits->threads)
        thread_free(entry->value);
    hmfree(waits->threads);
    gil_free(waits->gil);
    free(waits);
}

static struct thread *get_thread(struct waits *waits, uint32_t tid)
{
    struct thread *thread = hmget(waits->threads, tid);
    if (!thread) {
        thread = xcalloc(1, sizeof(*thread));
        hmput(waits->threads, tid, thread);
    }
    return thread;
}

static ptrdiff_t get_account(struct waits *waits, struct thread *thread,
                             const struct wait_stack *stack)
{
    size_t count = stack->sample.user_sites;
    uint64_t hash =
        XXH3_64bits_withSeed(stack->sites, count * sizeof(struct site), stack->sample.process);
    ptrdiff_t index = 0;
    while (index < arrlen(thread->accounts) && thread->accounts[index].hash != hash)
        index++;
    if (index == arrlen(thread->accounts)) {
        struct account account = {.hash = hash,
                                  .is_gil = gil_is_awaited(waits->gil, stack->sites, count)};
        for (size_t i = 0; i < count; i++) {
            module_use(stack->sites[i].module);
            arrput(account.sites, stack->sites[i]);
        }
        arrput(thread->accounts, account);
    }
    thread->accounts[index].sample = stack->sample;
    return index;
}

void waits_started(struct waits *waits, const struct wait_stack *stack, int cause)
{
    struct thread *thread = get_thread(waits, (uint32_t)stack->sample.tid);
    thread->identity = stack->sample;
    thread->account = get_account(waits, thread, stack);
    thread->since_ns = thread->charged_until_ns = stack->sample.time_ns;
    thread->cause = cause;
    thread->is_partial = stack->is_partial;
    if (++waits->started_since_poll >= UNWOUND_IN_ANY_WINDOW / 2 || stack->is_partial)
        waits->busy_until_ns = monotonic_ns() + NS_PER_S;
}

void waits_ended(struct waits *waits, const struct wait_end_record *record)
{
    struct thread *thread = get_thread(waits, record->tid);
    bool placed = thread->since_ns == record->since_ns;
    uint64_t from = placed ? thread->charged_until_ns : record->since_ns;
    struct marked_span span = span_read(waits->source.marks);
    uint64_t length = span_overlap(span, from, record->end_ns);
    uint64_t ready = span_overlap(span, record->end_ns - record->ready_ns, record->end_ns);
    ready = ready < length ? ready : length;
    struct account *account = placed ? &thread->accounts[thread->account] : NULL;
    struct wait_total *totals = account ? account->charged : thread->unplaced;
    totals[record->cause].count += from == record->since_ns;
    totals[record->cause].ns += length - ready;
    totals[WAIT_CPU].ns += ready;
    if (account && record->end_ns - record->since_ns < LONG_WAIT_NS) {
        /* One from a time when none was skipped counts only if there is no better guide. */
        uint64_t weight = 1 + 256 * (uint64_t)record->stands_for;
        account->weights[record->cause] += weight * (length - ready + 1);
        account->weights[WAIT_CPU] += weight * ready;
    }
    if (placed)
        thread->since_ns = 0;
}

static struct thread *note_waiter(struct waits *waits, const struct waiter *waiter)
{
    struct thread *thread = get_thread(waits, waiter->tid);
    if (!thread->identity.pid) {
        thread->identity = (struct batch_sample){.pid = (int)waiter->pid, .tid = (int)waiter->tid};
        memcpy(thread->identity.thread_name, waiter->thread_name, sizeof(waiter->thread_name) - 1);
    }
    return thread;
}

static void share(struct account *account, int cause, struct wait_total skipped, double part)
{
    account->charged[cause].count += (uint64_t)((double)skipped.count * part);
    account->charged[cause].ns += (uint64_t)((double)skipped.ns * part);
}

/* Skipped waits go to the stacks of the unwound ones of the same cause, in proportion. */
static void share_skipped(struct thread *thread, const struct waiter *waiter)
{
    for (int cause = 0; cause < WAIT_KIND_COUNT; cause++) {
        if (waiter->skipped[cause].ns <= thread->skipped[cause].ns)
            continue;
        struct wait_total skipped = {waiter->skipped[cause].count - thread->skipped[cause].count,
                                     waiter->skipped[cause].ns - thread->skipped[cause].ns};
        thread->skipped[cause] = waiter->skipped[cause];
        uint64_t whole = 0;
        array_each (account, thread->accounts)
            whole += account->weights[cause];
        if (!whole) {
            thread->unplaced[cause].count += skipped.count;
            thread->unplaced[cause].ns += skipped.ns;
            continue;
        }
        array_each (account, thread->accounts)
            share(account, cause, skipped, (double)account->weights[cause] / (double)whole);
    }
}

void waits_thread_exited(struct waits *waits, const struct waiter *waiter)
{
    struct thread *thread = note_waiter(waits, waiter);
    share_skipped(thread, waiter);
    memset(thread->skipped, 0, sizeof(thread->skipped));
    thread->since_ns = 0;
    thread->exited = true;
}

static void unwind_if_long(void *context, const void *key, const void *value)
{
    struct waits *waits = context;
    const struct waiter *waiter = value;
    if (!waiter->since_ns || waiter->since_ns + LONG_WAIT_NS > waits->polled_ns)
        return;
    struct thread *thread = note_waiter(waits, waiter);
    bool lacks_stack = !waiter->unwound && !thread->since_ns;
    bool lacks_frames = thread->is_partial && thread->since_ns == waiter->since_ns;
    struct wait_stack stack = {0};
    struct waiter after;
    /* The stack is read while the thread is free to wake, so check that it has not. */
    if (!(lacks_stack || lacks_frames) ||
        !waits->source.unwind(waits->source.context, waiter, &stack) ||
        bpf_map_lookup_elem(waits->source.waiters_fd, key, &after) != 0 ||
        after.since_ns != waiter->since_ns)
        return;
    if (lacks_stack)
        waits_started(waits, &stack, waiter->cause);
    else if (!stack.sample.cut)
        thread->account = get_account(waits, thread, &stack);
    thread->is_partial = false;
}

static void find_long_waits(struct waits *waits)
{
    waits->polled_ns = monotonic_ns();
    bpf_map_each(waits->source.waiters_fd, sizeof(uint32_t), sizeof(struct waiter), false,
                 unwind_if_long, waits);
    waits->started_since_poll = 0;
}

uint64_t waits_poll(struct waits *waits)
{
    uint64_t now = monotonic_ns();
    if (!waits->polled_ns) /* for those blocked at the start */
        waits->busy_until_ns = now + NS_PER_S / 4;
    if (now > waits->busy_until_ns)
        return UINT64_MAX;
    if (now - waits->polled_ns >= BUSY_POLL_NS)
        find_long_waits(waits);
    return BUSY_POLL_NS;
}

struct flush {
    struct waits *waits;
    struct marked_span span;
    uint64_t now_ns;
};

static void bring_up_to_date(void *context, const void *key, const void *value)
{
    (void)key;
    const struct flush *flush = context;
    const struct waiter *waiter = value;
    if (waiter->exiting)
        return;
    struct thread *thread = note_waiter(flush->waits, waiter);
    thread->exited = false;
    share_skipped(thread, waiter);
    if (thread->since_ns && thread->since_ns == waiter->since_ns &&
        flush->now_ns > thread->charged_until_ns) {
        struct wait_total *total = &thread->accounts[thread->account].charged[thread->cause];
        total->count += thread->charged_until_ns == thread->since_ns;
        total->ns += span_overlap(flush->span, thread->charged_until_ns, flush->now_ns);
        thread->charged_until_ns = flush->now_ns;
    }
}

static enum sample_kind kind_of(int cause, bool lock_is_gil)
{
    switch (cause) {
    case WAIT_LOCK:
        return lock_is_gil ? SAMPLE_WAIT_GIL : SAMPLE_WAIT_LOCK;
    case WAIT_TIMED_LOCK:
        return lock_is_gil ? SAMPLE_WAIT_GIL : SAMPLE_WAIT_TIMED_LOCK;
    case WAIT_STOPPED:
        return SAMPLE_WAIT_STOPPED;
    default:
        return sample_kind_of_wait(cause);
    }
}

static void add_samples(struct batch *batch, struct batch_sample sample,
                        const struct account *account, const struct wait_total *totals)
{
    sample.first_site = arrlenu(batch->sites);
    sample.user_sites = account ? (uint16_t)arrlen(account->sites) : 0;
    for (int cause = 0; cause < WAIT_KIND_COUNT && sample.pid; cause++) {
        if (!totals[cause].ns)
            continue;
        while (arrlenu(batch->sites) < sample.first_site + sample.user_sites) {
            struct site site = account->sites[arrlenu(batch->sites) - sample.first_site];
            arrput(batch->sites, site);
        }
        sample.kind = kind_of(cause, account && account->is_gil);
        sample.count = totals[cause].count;
        sample.ns = totals[cause].ns;
        arrput(batch->samples, sample);
    }
}

/* An account is kept while in use, and fades over a few intervals, as a guide to skipped waits. */
static void flush_thread(struct thread *thread, struct batch *batch)
{
    ptrdiff_t kept = 0;
    for (ptrdiff_t i = 0; i < arrlen(thread->accounts); i++) {
        struct account *account = &thread->accounts[i];
        bool was_used = false, is_waiting = thread->since_ns && thread->account == i;
        add_samples(batch, account->sample, account, account->charged);
        for (int cause = 0; cause < WAIT_KIND_COUNT; cause++) {
            was_used |= account->weights[cause] > 0;
            account->weights[cause] /= 4096;
        }
        memset(account->charged, 0, sizeof(account->charged));
        if (is_waiting)
            thread->account = kept;
        if (was_used || is_waiting)
            thread->accounts[kept++] = *account;
        else
            account_clear(account);
    }
    if (thread->accounts)
        arrsetlen(thread->accounts, (size_t)kept);
    add_samples(batch, thread->identity, NULL, thread->unplaced);
    memset(thread->unplaced, 0, sizeof(thread->unplaced));
}

void waits_flush(struct waits *waits, struct batch *batch, uint64_t now_ns)
{
    struct flush flush = {waits, span_read(waits->source.marks), now_ns};
    find_long_waits(waits);
    bpf_map_each(waits->source.waiters_fd, sizeof(uint32_t), sizeof(struct waiter), false,
                 bring_up_to_date, &flush);
    for (ptrdiff_t i = hmlen(waits->threads) - 1; i >= 0; i--) {
        struct thread *thread = waits->threads[i].value;
        flush_thread(thread, batch);
        if (thread->exited) {
            thread_free(thread);
            (void)hmdel(waits->threads, waits->threads[i].key);
        }
    }
}
