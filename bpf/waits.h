/* Times the targets' waits, and unwinds some of them: see wait_records.h. */
#pragma once

#include "bpf/sample.h"
#include "system_calls.h"

#define WINDOW_SHIFT 28 /* about a quarter of a second */

const volatile bool measures_waits = false;

/* By the kernel's own thread id, which needs no translating on every context switch. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, __u32);
    __type(value, struct waiter);
} waiters SEC(".maps");

static const struct waiter new_waiter;

static __always_inline struct waiter *get_waiter(struct task_struct *task)
{
    __u32 key = task->pid;
    struct waiter *waiter = key ? bpf_map_lookup_elem(&waiters, &key) : NULL;
    if (waiter || !key || (task->flags & PF_EXITING))
        return waiter;
    __u32 pid = is_running() ? target_process_id(task) : 0;
    if (!pid || bpf_map_update_elem(&waiters, &key, &new_waiter, BPF_NOEXIST))
        return NULL;
    waiter = bpf_map_lookup_elem(&waiters, &key);
    if (waiter) {
        waiter->pid = pid;
        waiter->tid = visible_id(task);
    }
    return waiter;
}

static __always_inline enum wait_cause blocking_cause(struct task_struct *task,
                                                      const struct pt_regs *regs, __u32 state)
{
    enum wait_cause cause = system_call_wait(regs);
    bool for_device = (state & TASK_UNINTERRUPTIBLE) && !(state & TASK_NOLOAD);
    if (BITFIELD(task, in_iowait))
        return cause == WAIT_LOCK ? WAIT_LOCK : WAIT_DISK;
    if (for_device)
        return cause == WAIT_NETWORK || cause == WAIT_DISK ? WAIT_DISK : WAIT_OTHER;
    return state & (TASK_STOPPED | TASK_TRACED) ? WAIT_OTHER : cause;
}

static __always_inline void start_wait(struct waiter *waiter, struct task_struct *task,
                                       bool preempted, __u64 now)
{
    const struct pt_regs *regs = (const struct pt_regs *)bpf_task_pt_regs(task);
    __u32 state = task->__state;
    waiter->cause = preempted || !state ? WAIT_CPU : blocking_cause(task, regs, state);
    waiter->woken_ns = 0;
    waiter->ip = regs->ip;
    waiter->sp = regs->sp;
    waiter->fp = regs->bp;
    waiter->in_system_call = regs_system_call(regs) >= 0;
    waiter->unwound = false;
    waiter->since_ns = now;
}

/*
 * The first few waits of a window are all unwound, and the n-th with a chance that falls as 1/n.
 * Chance, rather than every so many, so that waits which take turns are met equally.
 */
static __always_inline bool should_unwind(struct waiter *waiter, __u64 now)
{
    if (waiter->window != (__u32)(now >> WINDOW_SHIFT)) {
        waiter->window = now >> WINDOW_SHIFT;
        __builtin_memset(waiter->recent, 0, sizeof(waiter->recent));
    }
    __u64 cause = BOUNDED(waiter->cause, 8);
    if (cause >= WAIT_CAUSE_COUNT)
        return false;
    __u64 count = ++waiter->recent[cause];
    return count <= UNWOUND_IN_ANY_WINDOW || (hash_mix(hash_mix(now, count), now) >> 32) * count <
                                                 (UNWOUND_IN_ANY_WINDOW / 2ULL << 32);
}

static __always_inline void describe_waiter(struct waiter *waiter, struct task_struct *task)
{
    waiter->has_user_stack = has_user_stack(task);
    waiter->first_sp = BPF_CORE_READ(task, mm, start_stack);
    bpf_probe_read_kernel_str(waiter->thread_name, sizeof(waiter->thread_name), task->comm);
}

static __always_inline void unwind_wait(struct waiter *waiter, struct task_struct *task)
{
    struct scratch *scratch = array_element(&scratches, 0);
    struct cpu_counters *cpu = enter_sampler();
    if (!cpu)
        return;
    waiter->tid = visible_id(task); /* exec in another thread takes over the first one's id */
    describe_waiter(waiter, task);
    if (scratch && waiter->has_user_stack) {
        start_sample(&scratch->record, task, waiter->pid, EVENT_WAIT + waiter->cause);
        scratch->record.time_ns = waiter->since_ns;
        add_user_frames(scratch, task);
        waiter->unwound = send_sample(scratch);
    }
    leave_sampler(cpu);
}

static __always_inline void end_wait(struct waiter *waiter, __u64 now)
{
    __u64 since = waiter->since_ns, length = now > since ? now - since : 0;
    __u64 cause = BOUNDED(waiter->cause, 8);
    __u64 woken = waiter->woken_ns, ready = woken && now > woken ? now - woken : 0;
    ready = ready < length ? ready : length;
    __u32 count = cause < WAIT_CAUSE_COUNT ? waiter->recent[cause] : 0;
    __u32 others = count > UNWOUND_IN_ANY_WINDOW ? count / (UNWOUND_IN_ANY_WINDOW / 2) - 1 : 0;
    struct wait_end_record record = {
        RECORD_WAIT_END, cause, others < 0xffff ? others : 0xffff, waiter->tid, since, now, ready};
    bool sent = (waiter->unwound || length >= LONG_WAIT_NS) &&
                bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_NO_WAKEUP) == 0;
    if (!sent && cause < WAIT_CAUSE_COUNT) {
        waiter->skipped[cause].count++;
        waiter->skipped[cause].ns += length - ready;
        waiter->skipped[WAIT_CPU].ns += ready;
    }
    waiter->since_ns = 0;
}

static __always_inline void retire_waiter(struct task_struct *task)
{
    __u32 key = task->pid;
    const struct waiter *waiter = bpf_map_lookup_elem(&waiters, &key);
    if (!waiter)
        return;
    struct waiter_exit_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);
    if (record) {
        record->type = RECORD_WAITER_EXIT;
        record->waiter = *waiter;
        bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
    }
    bpf_map_delete_elem(&waiters, &key);
}

/*
 * The scheduler's own sum of a thread's time on its queue, run_delay, would spare us this program.
 * But on a busy machine it now and then takes in a whole sleep.
 */
SEC("tp_btf/sched_wakeup")
int BPF_PROG(follow_wakeup, struct task_struct *task)
{
    __u32 key = task->pid;
    struct waiter *waiter = bpf_map_lookup_elem(&waiters, &key);
    if (waiter && waiter->since_ns && waiter->cause != WAIT_CPU && !waiter->woken_ns)
        waiter->woken_ns = bpf_ktime_get_ns();
    return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(follow_switch, bool preempted, struct task_struct *leaving, struct task_struct *coming)
{
    __u32 key = coming->pid;
    struct waiter *woken = key ? bpf_map_lookup_elem(&waiters, &key) : NULL;
    __u64 now = 0;
    if (woken && woken->since_ns) {
        now = bpf_ktime_get_ns();
        end_wait(woken, now);
    }
    struct waiter *waiting = get_waiter(leaving);
    if (waiting) {
        now = now ? now : bpf_ktime_get_ns();
        start_wait(waiting, leaving, preempted, now);
        if (should_unwind(waiting, now))
            unwind_wait(waiting, leaving);
    }
    return 0;
}

/* A thread that is blocked when the capture starts may never be switched, so it is sought out. */
static __always_inline void meet_blocked_thread(struct task_struct *task)
{
    __u32 key = task->pid;
    if (!task->__state || bpf_map_lookup_elem(&waiters, &key))
        return;
    struct waiter *waiter = get_waiter(task);
    if (!waiter)
        return;
    describe_waiter(waiter, task);
    start_wait(waiter, task, false, bpf_ktime_get_ns());
    if (!BPF_CORE_READ(task, __state)) /* it woke meanwhile, and the switch may have missed it */
        waiter->since_ns = 0;
}
