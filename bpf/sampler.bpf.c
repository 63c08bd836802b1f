/* The BPF program: samples the stacks of the targets' threads on a timer. */
#include "bpf/sample.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

SEC("perf_event")
int sample_cpu(struct bpf_perf_event_data *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 pid = task->pid ? target_process_id(task) : 0;
    if (!pid)
        return 0;
    struct scratch *scratch = array_element(&scratches, 0);
    struct cpu_counters *cpu = array_element(&counters, bpf_get_smp_processor_id());
    const volatile struct sampler_control *state = array_element(&control, 0);
    if (!scratch || !cpu || !state)
        return 0;

    /* Atomic for its barrier: user space either sees us inside, or we see what it last wrote. */
    __sync_fetch_and_add(&cpu->entered, 1);
    if (state->running) {
        bool in_user = regs_in_user_mode(&context->regs);
        start_sample(&scratch->record, task, pid, in_user ? EVENT_USER : EVENT_SYS);
        scratch->record.generation = state->generation;
        if (!in_user)
            add_kernel_frames(context, scratch);
        add_user_frames(scratch, task);
        cpu->taken++;
        if (!keep_sample(scratch))
            cpu->lost++;
    }
    __sync_fetch_and_add(&cpu->left, 1);
    return 0;
}
