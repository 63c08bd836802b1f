/* Notices when the timers miss some of a thread's time, or are about to. */
#pragma once

#include "bpf/sample.h"

#define RESTLESS_SLEEPS 8

/*
 * A timer that is still being served when it is next due skips that period. A hypervisor makes gaps
 * too, in which the thread did not run, so only one between two slow samples counts.
 */
static __always_inline void keep_pace(struct cpu_counters *cpu, struct task_struct *task,
                                      __u64 time_ns, __u64 period)
{
    struct last_sample last = cpu->last;
    struct last_sample now = {switches_of(task), task->nvcsw, time_ns, task->pid, false};
    __u64 sleeps = now.sleeps - last.sleeps, periods = (time_ns - last.due_ns) / period;
    if (now.tid == last.tid && sleeps > RESTLESS_SLEEPS && sleeps > periods)
        report_unrest();
    /* Reading the clock is not free. */
    __u64 ended_ns = periods > 1 || last.was_slow ? bpf_ktime_get_ns() : time_ns;
    now.was_slow = ended_ns - time_ns > period / 8;
    if (now.was_slow && last.was_slow) {
        if (now.tid == last.tid && now.switches == last.switches && periods) {
            cpu->skipped += periods - 1;
            now.due_ns = last.due_ns + periods * period;
        }
        /* Its own are counted now, as the thread may leave the CPU before the next. */
        __u64 missed = (ended_ns - now.due_ns) / period;
        cpu->skipped += missed;
        now.due_ns += missed * period;
    }
    cpu->last = now;
}

/* A thread that had been idle has run. Many of those would each lose up to a period. */
SEC("perf_event")
int report_stirring(struct bpf_perf_event_data *context)
{
    report_unrest();
    return 0;
}
