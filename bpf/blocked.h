/* Keeps the clocks of blocked time: see blocked_clock.h. */
#pragma once

#include "bpf/common.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, __u32);
    __type(value, struct blocked_clock);
} blocked_clocks SEC(".maps");

static const struct blocked_clock new_clock;

/* There is room for a clock for every waiter. */
static __always_inline struct blocked_clock *get_clock(__u32 pid)
{
    struct blocked_clock *clock = bpf_map_lookup_elem(&blocked_clocks, &pid);
    if (clock)
        return clock;
    bpf_map_update_elem(&blocked_clocks, &pid, &new_clock, BPF_NOEXIST);
    return bpf_map_lookup_elem(&blocked_clocks, &pid);
}

/* What these members amount to, taken as one. */
static __always_inline __u64 as_one_member(__u64 members)
{
    return (members ? MEMBER_ALIVE : 0) + ((__u32)members ? MEMBER_RUNNABLE : 0);
}

/* Returns the members that it had before. */
static __always_inline __u64 change_members(struct blocked_clock *clock, __u64 change, __u64 now)
{
    __u64 before = __sync_fetch_and_add(&clock->members, change);
    bool was_blocked = as_one_member(before) == MEMBER_ALIVE;
    bool is_blocked = as_one_member(before + change) == MEMBER_ALIVE;
    __u64 stop = (now << CLOCK_TIME_SHIFT) - 1;
    if (was_blocked != is_blocked)
        __sync_fetch_and_add(&clock->time, was_blocked ? stop : -stop);
    return before;
}

static __always_inline void send_clock(__u32 pid, bool is_last, __u64 now)
{
    const struct blocked_clock *clock = bpf_map_lookup_elem(&blocked_clocks, &pid);
    if (!clock)
        return;
    struct blocked_clock_record record = {RECORD_BLOCKED_CLOCK, is_last, {0}, pid, now, *clock};
    bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_NO_WAKEUP);
}

/* Global, so that the verifier goes through it once for each program and not for each call. */
__noinline int change_threads(__u32 pid, __u64 change, __u64 now)
{
    struct blocked_clock *process = get_clock(pid);
    if (!process)
        return 0;
    __u64 before = change_members(process, change, now), after = before + change;
    __u64 process_change = as_one_member(after) - as_one_member(before);
    struct blocked_clock *all = process_change ? get_clock(ALL_TARGETS) : NULL;
    if (all)
        change_members(all, process_change, now);
    if (!after) {
        send_clock(pid, true, now);
        bpf_map_delete_elem(&blocked_clocks, &pid);
    }
    return 0;
}

static __always_inline void miss_thread(__u32 pid)
{
    struct blocked_clock *process = bpf_map_lookup_elem(&blocked_clocks, &pid);
    struct blocked_clock *all = get_clock(ALL_TARGETS);
    if (process)
        __sync_fetch_and_add(&process->misses, 1);
    if (all)
        __sync_fetch_and_add(&all->misses, 1);
}
