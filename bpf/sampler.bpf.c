/* The BPF program: samples the stacks of the targets' threads on a timer, on faults and in waits.
 */
#include "bpf/cache_misses.h"
#include "bpf/sample.h"
#include "bpf/usage.h"
#include "bpf/waits.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

static __always_inline int sample(struct bpf_perf_event_data *context, enum record_event event)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 pid = task->pid ? target_process_id(task) : 0;
    struct scratch *scratch = pid ? array_element(&scratches, 0) : NULL;
    struct cpu_counters *cpu = scratch ? enter_sampler() : NULL;
    if (!cpu)
        return 0;

    start_sample(&scratch->record, task, pid, event);
    if (event == EVENT_SYS)
        add_kernel_frames(context, scratch);
    add_user_frames(scratch, task);
    bool kept = keep_sample(scratch);
    if (event == EVENT_USER || event == EVENT_SYS) {
        cpu->taken++;
        cpu->lost += !kept;
        count_cache_misses(cpu, task->pid, context->sample_period);
    }
    leave_sampler(cpu);
    return 0;
}

SEC("perf_event")
int sample_cpu(struct bpf_perf_event_data *context)
{
    return sample(context, regs_in_user_mode(&context->regs) ? EVENT_USER : EVENT_SYS);
}

/* The two kinds of fault are told apart by their periods. */
SEC("perf_event")
int sample_fault(struct bpf_perf_event_data *context)
{
    return sample(context, context->sample_period == MINOR_FAULT_PERIOD ? EVENT_MINOR_FAULT
                                                                        : EVENT_MAJOR_FAULT);
}
