/* Each thread's bytes read and written. /proc has none for one that has gone, and adds children's.
 */
#pragma once

#include "bpf/memory.h"
#include "bpf/waits.h"

static __always_inline struct usage_record usage_of(struct task_struct *task, __u32 pid)
{
    bool counted = bpf_core_field_exists(task->ioac.rchar);
    return (struct usage_record){
        .type = RECORD_USAGE,
        .pid = pid,
        .tid = visible_id(task),
        .time_ns = bpf_ktime_get_ns(),
        .read_bytes = counted ? task->ioac.rchar : -1ULL,
        .written_bytes = counted ? task->ioac.wchar : -1ULL,
        .cpu_ns = task->se.sum_exec_runtime,
        .switches = switches_of(task),
    };
}

SEC("iter/task")
int list_threads(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    __u32 pid = task && !(task->flags & PF_EXITING) ? target_process_id(task) : 0;
    if (!pid)
        return 0;
    if (measures_waits)
        meet_thread(task);
    if (memory_stride)
        report_resident(task, pid);
    struct usage_record record = usage_of(task, pid);
    bpf_seq_write(context->meta->seq, &record, sizeof(record));
    return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(report_exit, struct task_struct *task)
{
    struct waiter *waiter = measures_waits ? find_waiter(task->pid) : NULL;
    end_overdue_wait(waiter, task);
    retire_waiter(waiter);
    bool is_wanted = scope_kind != SCOPE_ALL || memory_stride;
    __u32 pid = is_wanted && is_running() ? target_process_id(task) : 0;
    if (pid && memory_stride && !task->signal->live.counter)
        report_end_of_memory(task, pid);
    if (pid && scope_kind == SCOPE_CGROUP && !task->signal->live.counter)
        report_unrest(); /* another cgroup may be about to take this one's place */
    if (!pid || scope_kind != SCOPE_PROCESSES)
        return 0;
    struct usage_record record = usage_of(task, pid);
    record.peak_rss_pages = task->signal->live.counter ? 0 : task->signal->maxrss;
    bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_NO_WAKEUP);
    return 0;
}
