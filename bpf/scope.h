/* Decides whether a thread is one of ours, before anything of its memory is read. */
#pragma once

#include "bpf/cgroups.h"
#include "bpf/common.h"

#define MAX_NAMESPACE_DEPTH 32
#define EXITING_SLOTS 256

const volatile __u32 scope_kind = SCOPE_PROCESSES;
const volatile __u32 pid_namespace = 0; /* the inode of jitline's */
const volatile __u32 launched_pid = 0;  /* until its exec, it is still running jitline */

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, __u32);
    __type(value, __u8);
} targets SEC(".maps");

/* The start times of targets that have left that map but are still freeing their memory. */
__u64 exiting[EXITING_SLOTS];

/* How deep jitline's PID namespace lies, plus one, once a thread inside it has been met. */
__u32 namespace_depth;

static __always_inline struct upid *pid_number(struct pid *pid, __u32 level)
{
    return (void *)pid + bpf_core_field_offset(pid->numbers) +
           (__u64)level * bpf_core_type_size(struct upid);
}

static __always_inline bool number_is_ours(struct upid *number)
{
    return BPF_CORE_READ(number, ns, ns.inum) == pid_namespace;
}

static long find_namespace(__u32 level, struct pid **pid)
{
    struct pid *searched = *pid;
    if (level > BPF_CORE_READ(searched, level))
        return 1;
    if (!number_is_ours(pid_number(searched, level)))
        return 0;
    namespace_depth = level + 1;
    return 1;
}

/* The id of a `struct pid` in jitline's PID namespace, or 0 if it is outside. */
__noinline int visible_number(__u64 address)
{
    struct pid *pid = (struct pid *)address;
    if (!namespace_depth) {
        struct pid *searched = pid;
        bpf_loop(MAX_NAMESPACE_DEPTH, find_namespace, &searched, 0);
    }
    __u32 depth = namespace_depth;
    if (!depth || (depth > 1 && BPF_CORE_READ(pid, level) < depth - 1))
        return 0;
    struct upid *number = pid_number(pid, depth - 1);
    return depth == 1 || number_is_ours(number) ? BPF_CORE_READ(number, nr) : 0;
}

/* On the host, where the kernel's own ids are ours, these call no helper. */
static __always_inline __u32 visible_id(struct task_struct *task)
{
    return namespace_depth == 1 ? task->pid
                                : visible_number((__u64)BPF_CORE_READ(task, thread_pid));
}

static __always_inline __u32 visible_process_id(struct task_struct *task)
{
    return namespace_depth == 1
               ? task->tgid
               : visible_number((__u64)BPF_CORE_READ(task, group_leader, thread_pid));
}

/* The id of the thread's process if it is a target, or else 0. */
static __always_inline __u32 target_process_id(struct task_struct *task)
{
    __u32 pid = visible_process_id(task);
    if (!pid || scope_kind == SCOPE_ALL)
        return pid;
    if (scope_kind == SCOPE_CGROUP)
        return in_scope_cgroup(task) ? pid : 0;
    /* Unlike PF_FORKNOEXEC, this changes only after exec has announced the new program. */
    if (pid == launched_pid && task->self_exec_id == task->parent_exec_id)
        return 0;
    if (bpf_map_lookup_elem(&targets, &pid))
        return pid;
    __u64 started = exiting[BOUNDED(pid, EXITING_SLOTS)];
    return started && started == BPF_CORE_READ(task, group_leader, start_time) ? pid : 0;
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(follow_fork, struct task_struct *parent, struct task_struct *child)
{
    if (scope_kind == SCOPE_CGROUP) {
        if (in_scope_cgroup(child))
            report_unrest();
        return 0;
    }
    __u32 parent_pid = visible_process_id(parent);
    bool is_targets = parent_pid && bpf_map_lookup_elem(&targets, &parent_pid);
    if (is_targets)
        report_unrest();
    if (child->pid != child->tgid)
        return 0;
    __u32 child_pid = visible_id(child);
    __u8 present = 1;
    if (!is_targets) {
        /* A target may have ended between being listed and being added. */
        bpf_map_delete_elem(&targets, &child_pid);
    } else if (bpf_map_update_elem(&targets, &child_pid, &present, BPF_ANY)) {
        struct cpu_counters *cpu = array_element(&counters, bpf_get_smp_processor_id());
        if (cpu)
            cpu->lost_targets++;
    }
    return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(follow_exit, struct task_struct *task)
{
    if (BPF_CORE_READ(task, signal, live.counter) != 0)
        return 0;
    __u32 pid = visible_process_id(task);
    if (pid && bpf_map_delete_elem(&targets, &pid) == 0)
        exiting[BOUNDED(pid, EXITING_SLOTS)] = BPF_CORE_READ(task, group_leader, start_time);
    return 0;
}

SEC("tp_btf/cgroup_attach_task")
int BPF_PROG(follow_move, struct cgroup *cgroup, const char *path, struct task_struct *task)
{
    if (in_scope_cgroup(task))
        report_unrest();
    return 0;
}
