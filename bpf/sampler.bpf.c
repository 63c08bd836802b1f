/*
 * The BPF program: samples the stacks of the targets' threads on a timer, on faults, in waits and
 * where they allocate.
 */
#include "bpf/cache_misses.h"
#include "bpf/memory.h"
#include "bpf/pace.h"
#include "bpf/sample.h"
#include "bpf/threads.h"
#include "bpf/usage.h"
#include "bpf/waits.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

/* One program serves the timer and the faults, as each costs start-up time in the verifier. */
static __always_inline enum record_event event_of(const struct bpf_perf_event_data *context)
{
    if (context->sample_period == MINOR_FAULT_PERIOD || context->sample_period == FAULTS_A_LOOK)
        return EVENT_MINOR_FAULT;
    if (context->sample_period == MAJOR_FAULT_PERIOD)
        return EVENT_MAJOR_FAULT;
    return regs_in_user_mode(&context->regs) ? EVENT_USER : EVENT_SYS;
}

SEC("perf_event")
int take_sample(struct bpf_perf_event_data *context)
{
    const volatile struct sampler_control *state = array_element(&control, 0);
    __u64 period = context->sample_period;
    if (!state || (period > MINOR_FAULT_PERIOD && period != state->period))
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 pid = task->pid ? target_process_id(task) : 0;
    enum record_event cause = event_of(context);
    struct memory_record pages = {0};
    if (memory_stride && pid && period == FAULTS_A_LOOK &&
        !look_at_fault(&pages, pid, context->addr)) {
        if (!pages.pid)
            return 0;
        cause = EVENT_MEMORY;
    }
    struct scratch *scratch = pid ? array_element(&scratches, 0) : NULL;
    struct cpu_counters *cpu = scratch ? enter_sampler() : NULL;
    if (!cpu)
        return 0;
    if (measures_waits &&
        (cpu->last.tid != (__u32)task->pid || cpu->last.switches != switches_of(task)))
        end_overdue_wait(find_waiter(task->pid), task);

    /* The event is read back from the record, so that the verifier follows one path and not four.
     */
    const volatile __u8 *event = &scratch->record.event;
    start_sample(&scratch->record, task, pid, cause);
    if (*event == EVENT_SYS)
        add_kernel_frames(context, scratch);
    scratch->joined_count = 0;
    add_user_frames(scratch, task, true);
    bool kept = keep_sample(scratch);
    if (*event <= EVENT_SYS) {
        cpu->taken++;
        cpu->lost += !kept;
        if (kept)
            send_tick(&scratch->record, task);
        count_cache_misses(cpu, task->pid, period);
        keep_pace(cpu, task, scratch->record.time_ns, period);
    }
    if (pages.pid)
        send_own_memory(&pages, kept ? &scratch->record : NULL);
    leave_sampler(cpu);
    return 0;
}
