/* Walks a user stack by the rules that user space has taught, or copies it for user space. */
#pragma once

#include "bpf/common.h"

#define CACHED_RULES 1024
#define PAGES_COPIED_BLINDLY 16 /* when the top of the stack is not known */

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, __u64);
    __type(value, struct process_rules);
} processes SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, struct page_key);
    __type(value, struct page_rows);
} pages SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __type(key, __u32);
    __type(value, struct row_block);
} rows SEC(".maps");

/* Callers repeat from sample to sample, so most frames need one look-up here and none above. */
struct cached_rule {
    __u64 address;
    __u64 tag;
    struct unwind_row rule;
};

struct rule_cache {
    struct cached_rule slots[CACHED_RULES];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct rule_cache);
} rule_caches SEC(".maps");

/* Not static, so that the verifier checks it once rather than on every path that calls it. */
__noinline int find_rule(__u64 image, __u64 address, struct unwind_row *rule)
{
    const struct process_rules *process = bpf_map_lookup_elem(&processes, &image);
    if (!process || !rule)
        return 0;

    struct page_key key = {process->tag, address / PAGE_BYTES};
    for (__u32 i = 0; i < MAX_REGIONS && i < process->region_count; i++) {
        __u64 page = (address - process->regions[i].start) / PAGE_BYTES;
        if (page < process->regions[i].pages) {
            key = (struct page_key){process->regions[i].owner, page};
            break;
        }
    }
    const struct page_rows *run = bpf_map_lookup_elem(&pages, &key);
    const struct row_block *block = run ? array_element(&rows, run->first / ROWS_PER_BLOCK) : NULL;
    if (!block)
        return 0;

    /* A binary search without branches, which would multiply the paths to verify. */
    __u64 found = run->first % ROWS_PER_BLOCK, last = found + run->count - 1;
    for (__u64 step = ROWS_PER_BLOCK / 2; step; step /= 2) {
        __u64 offset = block->rows[BOUNDED(found + step, ROWS_PER_BLOCK)].offset;
        __u64 too_far = (last - found - step) | (address % PAGE_BYTES - offset);
        asm volatile("%0 s>>= 63" : "+r"(too_far));
        found += step & ~too_far;
    }
    *rule = block->rows[BOUNDED(found, ROWS_PER_BLOCK)];
    return 1;
}

struct native_walk {
    struct scratch *scratch;
    struct rule_cache *cache;
    __u64 tag;
};

static long walk_frame(__u32 index, struct native_walk *context)
{
    struct scratch *scratch = context->scratch;
    struct sample_record *record = &scratch->record;
    __u64 address = scratch->walk.ip;

    __u64 at = BOUNDED(record->kernel_words + record->native_words, MAX_SAMPLE_WORDS);
    scratch->words[at] = address;
    scratch->words[at + 1] = scratch->walk.sp;
    record->native_words += sizeof(struct native_frame) / sizeof(__u64);
    record->hash = hash_mix(record->hash, address);

    struct cached_rule *slot =
        &context->cache->slots[BOUNDED(hash_mix(context->tag, address) >> 32, CACHED_RULES)];
    if (slot->address != address || slot->tag != context->tag) {
        struct unwind_row rule = {0};
        if (!find_rule(record->image, address, &rule)) {
            record->stack = STACK_COPIED;
            return 1;
        }
        *slot = (struct cached_rule){address, context->tag, rule};
    }

    enum walk_result result = walk_step(&scratch->walk, slot->rule, &scratch->stack);
    if (result == WALK_ON)
        return 0;
    record->stack = result == WALK_ROOT         ? STACK_WHOLE
                    : result == WALK_NEEDS_COPY ? STACK_COPIED
                    : result == WALK_NO_RULE    ? STACK_NO_RULE
                                                : STACK_UNREADABLE;
    return 1;
}

/* Adds the frames to the sample and sets how the walk ended. */
static __always_inline void walk_native_stack(struct scratch *scratch, const struct pt_regs *regs)
{
    struct sample_record *record = &scratch->record;
    const struct process_rules *process = bpf_map_lookup_elem(&processes, &record->image);
    struct native_walk context = {scratch, array_element(&rule_caches, 0),
                                  process ? process->tag : 0};
    if (!context.cache)
        return;

    scratch->walk = (struct walk){
        .ip = regs->ip - record->in_system_call,
        .sp = regs->sp,
        .fp = regs->bp,
        .first_sp = record->first_sp,
    };
    record->hash = hash_mix(record->hash, context.tag);
    record->stack = STACK_TOO_DEEP;
    scratch->stack.size = 0;
    bpf_loop(MAX_NATIVE_FRAMES, walk_frame, &context, 0);
}

static long copy_stack_page(__u32 index, struct scratch **context)
{
    struct scratch *scratch = *context;
    __u64 address = scratch->copy_start + index * PAGE_BYTES;
    if (address >= scratch->copy_end)
        return 1;

    /* Leave room for the samples themselves. */
    __u64 size = bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE);
    struct stack_page_record *page = NULL;
    if (bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) < size - size / 8)
        page = bpf_ringbuf_reserve(&ring, sizeof(*page), 0);
    if (!page) {
        scratch->record.stack = STACK_NO_ROOM;
        return 1;
    }
    page->type = RECORD_STACK_PAGE;
    page->cpu = scratch->record.cpu;
    page->time_ns = scratch->record.time_ns;
    page->address = address;
    /* A large frame may have pages that were never touched, with more of the stack beyond. */
    if (bpf_probe_read_user(page->bytes, PAGE_BYTES, (const void *)address))
        bpf_ringbuf_discard(page, BPF_RB_NO_WAKEUP);
    else
        bpf_ringbuf_submit(page, BPF_RB_NO_WAKEUP);
    return 0;
}

static __always_inline bool stack_can_end_at(__u64 sp, __u64 end)
{
    return sp <= end && end - sp < LARGEST_STACK;
}

/*
 * Sends the stack's pages and puts the registers in place of the frames. User space starts again
 * from the innermost frame, because an odd rule may need a register that the walk did not follow.
 */
static __always_inline void copy_native_stack(struct scratch *scratch, struct task_struct *task,
                                              const struct pt_regs *regs)
{
    struct sample_record *record = &scratch->record;
    /* A thread's stack ends at its control block, which is where its thread pointer points. */
    __u64 sp = regs->sp, thread_pointer = task->thread.fsbase;
    scratch->copy_start = (sp - RED_ZONE_BYTES) & -PAGE_BYTES;
    __u64 main_stack_end = record->first_sp + ENTRY_STACK_SLACK;
    if (stack_can_end_at(sp, main_stack_end))
        scratch->copy_end = main_stack_end;
    else if (stack_can_end_at(sp, thread_pointer))
        scratch->copy_end = thread_pointer;
    else
        scratch->copy_end = sp + PAGES_COPIED_BLINDLY * PAGE_BYTES;

    struct scratch *context = scratch;
    bpf_loop(MAX_COPIED_PAGES, copy_stack_page, &context, 0);
    if (record->stack != STACK_COPIED)
        return;
    regs_by_dwarf_number(regs, (void *)&scratch->words[BOUNDED(record->kernel_words, 128)]);
    record->native_words = REGISTER_COUNT;
}
