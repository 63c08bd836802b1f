/* Counts the targets' cache misses, on CPUs for which the broker could open a hardware counter. */
#pragma once

#include "bpf/common.h"

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __type(key, __u32);
    __type(value, __u32);
} miss_counters SEC(".maps");

bool counts_misses;

/*
 * The counter is the CPU's, because one for each thread would be saved and restored on every
 * context switch. What it counts between two successive ticks in one thread is taken as that
 * thread's, unless the counter was lent to another event in between.
 */
static __always_inline void count_cache_misses(struct cpu_counters *cpu, __u32 tid, __u64 period)
{
    struct bpf_perf_event_value now;
    if (!counts_misses ||
        bpf_perf_event_read_value(&miss_counters, BPF_F_CURRENT_CPU, &now, sizeof(now)))
        return;
    struct miss_reading *last = &cpu->last_reading;
    __u64 elapsed = now.enabled - last->enabled;
    if (tid == last->tid && elapsed < period + period / 2 &&
        elapsed == now.running - last->running) {
        cpu->counted_ns += elapsed;
        cpu->cache_misses += now.counter - last->count;
    }
    *last = (struct miss_reading){now.counter, now.enabled, now.running, tid};
}
