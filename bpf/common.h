/* What every part of the BPF program uses. */
#pragma once

#include "vmlinux/vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "bpf/window.h"
#include "records.h"

/* Makes `value` less than `limit`, a power of two, in a way that the compiler leaves to be seen. */
#define BOUNDED(value, limit)                                                                      \
    ({                                                                                             \
        __u64 bounded = (value);                                                                   \
        asm volatile("" : "+r"(bounded));                                                          \
        bounded &((limit)-1);                                                                      \
    })

#ifdef __clang_analyzer__ /* which cannot know that the field's size is one that libbpf handles */
#define BITFIELD(object, field) ((object)->field)
#else
#define BITFIELD BPF_CORE_READ_BITFIELD
#endif

static __always_inline __u64 hash_mix(__u64 hash, __u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
    return hash ^ (hash >> 29);
}

static __always_inline void *array_element(void *map, __u32 index)
{
    return bpf_map_lookup_elem(map, &index);
}

static __always_inline bool read_stack_word(struct window *stack, __u64 address, __u64 *word)
{
    if (!window_holds(stack, address, sizeof(*word)))
        window_move(stack, address, address, address + WINDOW_BYTES);
    *word = *window_at(stack, address);
    return window_holds(stack, address, sizeof(*word));
}

#define WALK_READ read_stack_word
#include "unwind_rules.h"

/* The sample being built. Programs never nest on a CPU, so one for each CPU is enough. */
struct scratch {
    struct walk walk;
    struct window stack;
    __u64 copy_start, copy_end;
    struct sample_record record;
    __u64 words[MAX_SAMPLE_WORDS + 8];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __uint(value_size, sizeof(struct scratch));
} scratches SEC(".maps");

/* The broker sets the sizes that are left out here. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __type(key, __u32);
    __type(value, struct cpu_counters);
} counters SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct sampler_control);
} control SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");
